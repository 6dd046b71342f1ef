// A job gives the same with and without the adapter, and nothing of its texts is stored.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runIn } from "../../support/job.js";
import { describeLlama, llamaProject, onEachLlama, projectWithCopy, runLlama, SET_UP } from "../../support/llama.js";
import { runNode } from "../../support/process.js";
import { library } from "../serving/support.js";

const EVERY_ENDING = `const model = await load(), context = await model.createContext({ contextSize: 256, sequences: 2 });
  const [sequence, other] = [context.getSequence(), context.getSequence()], results = [];
  const note = async (work) => { try { results.push(await work()); } catch (error) { results.push([error.constructor.name, error.message]); } };
  const abortedAfter = (count) => { const stop = new AbortController(); return { signal: stop.signal, onToken: () => --count || stop.abort(new RangeError("enough")) }; };
  await note(() => complete(sequence, "plain", 20));
  await note(() => complete(sequence, "warm", 20, { temperature: 0.9, seed: 7 }));
  await note(() => complete(sequence, "aborted", 50, abortedAfter(3)));
  await note(() => complete(sequence, "stopped", 50, { ...abortedAfter(4), stopOnAbortSignal: true }));
  await note(() => complete(sequence, null, 50));
  await note(() => complete(sequence, textOf(200), 150));
  const chat = new lib.LlamaChatSession({ contextSequence: other, systemPrompt: "" });
  await note(() => chat.prompt("hi", { maxTokens: 10 }));
  await note(() => chat.prompt("again", { maxTokens: 10, ...abortedAfter(2) }));
  await note(async () => { const all = []; for await (const id of sequence.evaluate([300, 301])) if (all.push(id) === 5) break; return all; });
  await note(async () => { const ids = sequence.evaluate([302]); return [await ids.next(), await ids.return(7), await ids.next(), Object.keys(ids), String(ids)]; });
  await note(async () => { const ids = sequence.evaluate([303]); await ids.next(); return ids.throw(new Error("thrown in")); });
  await note(() => context.getSequence());
  await note(() => llama.loadModel({ modelPath: "missing.gguf" }));
  await note(() => llama.loadModel());
  await note(async () => (await (await model.createEmbeddingContext({ contextSize: 256 })).getEmbeddingFor("text")).vector);
  await context.dispose();
  await note(() => complete(sequence, "late", 5));
  await note(() => chat.prompt("late"));
  print(results);`;

onEachLlama((version) => {
  test("outputs and errors are the same, those of aborted streams too", async () => {
    const { printed, folder, tokens, code } = await runLlama(EVERY_ENDING, { version });
    const alone = await runNode(["job.mjs"], { cwd: folder });
    expect([printed, code]).toEqual([JSON.parse(alone.stdout), 0]);
    expect([printed[0], printed[2]]).toEqual([expect.stringMatching(/^[a-z]{20}$/), ["RangeError", "enough"]]);
    expect([tokens.cancelled, tokens.failed >= 2]).toEqual([3, true]);
  });
});

function withChangedLibrary(job, file, change) {
  const folder = projectWithCopy({ "job.mjs": job });
  const path = join(folder, "node_modules/node-llama-cpp/dist", file);
  writeFileSync(path, change(readFileSync(path, "utf8")));
  return folder;
}

describeLlama("node-llama-cpp", () => {
  test("a job with a seed gets the same random numbers", async () => {
    const job = `${SET_UP} const first = Math.random();
      await complete((await (await load()).createContext({ contextSize: 256 })).getSequence(), "text", 6); print([first, Math.random()]);`;
    const [cwd, args] = [llamaProject({ "job.mjs": job }), ["--random-seed=1", "job.mjs"]];
    const [watched, alone] = [await runIn(cwd, args), await runNode(args, { cwd })];
    expect(JSON.parse(watched.stdout.split("\n")[0])).toEqual(JSON.parse(alone.stdout));
  });

  test("a marked prompt, its tokens and its answer are nowhere in the run, the page or the metrics", async () => {
    const { printed, out, stdout } = await runLlama(
      `import { readFileSync } from "node:fs"; import { GpuProfiler, serveMetrics } from ${library};
      const profiler = new GpuProfiler(), server = await serveMetrics(profiler, { port: 0 });
      const model = await load(), prompt = ["Zebra", "Quartz", 77].join("").repeat(9); let answer;
      for (let n = 0; n < 5; n++) answer = await complete((await model.createContext({ contextSize: 256 })).getSequence(), prompt, 24);
      const metrics = await (await fetch(server.url)).text(); await server.close(); profiler.stop();
      print({ metrics, secrets: [prompt.slice(0, 13), answer, model.tokenize(prompt).slice(1, 6).join(",")] });`,
    );
    const stored = readdirSync(out).map((name) => readFileSync(join(out, name), "utf8"));
    expect(stored.join()).toContain('"repeats"');
    expect(readdirSync(out)).toContain("report.html");
    const summary = stdout.split("\n").slice(1).join();
    for (const secret of printed.secrets)
      expect([...stored, summary, printed.metrics].filter((text) => text.includes(secret))).toEqual([]);
  });

  test.each([
    ["its classes", "index.js", (text) => text.replace(/(export \{[^}]*) LlamaContextSequence,/, "$1")],
    ["its internals", "evaluator/LlamaContext/LlamaContext.js", (text) => text.replaceAll("_sequenceId", "_place")],
  ])("a version with other %s runs, and the report says why it has no tokens", async (_, file, change) => {
    const job = `${SET_UP} print([await complete((await (await load()).createContext({ contextSize: 256 })).getSequence(), "text", 6)]);`;
    const { code, stdout, report } = await runIn(withChangedLibrary(job, file, change), ["job.mjs"]);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^\["[a-z]{6}"\]/)]);
    expect(report.warnings.join()).toMatch(/This version of node-llama-cpp is not profiled: .* are known/);
    expect(report.checks.find(({ name }) => name === "repeatedPrompt").result).toBe("unjudged");
  });
});
