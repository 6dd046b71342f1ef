// The tokens that are counted, against what the job fed in and took out.
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../../scripts/steps.mjs";
import { projectOf, runIn } from "../../support/job.js";
import { describeLlama, llamaProject, onEachLlama, runLlama, SET_UP } from "../../support/llama.js";
import { runNode } from "../../support/process.js";
import { countsOf, library } from "../serving/support.js";

const ONE_SEQUENCE =
  "const model = await load(), sequence = (await model.createContext({ contextSize: 1024 })).getSequence();";

onEachLlama((version) => {
  test("a completion has its prompt and its output, and what the context still holds is not counted", async () => {
    const { tokens, job, report } = await runLlama(
      `${ONE_SEQUENCE} await complete(sequence, textOf(700), 12); await complete(sequence, textOf(700) + "0123456789", 30);`,
      { version },
    );
    expect(tokens).toMatchObject({ model: "tiny", count: 2, promptTokens: 711, repeatedTokens: 0, outputTokens: 42 });
    expect([tokens.firstToken.count, tokens.betweenTokens.count, tokens.queue.count]).toEqual([2, 40, 2]);
    expect([tokens.contextPeakTokens, tokens.contextPeakShare.value]).toEqual([740, expect.closeTo(740 / 1024, 5)]);
    expect(countsOf(job.sections)).toEqual({
      "load (tiny)": 1,
      "context (tiny)": 1,
      "generate (tiny)": 2,
      "generate (tiny)/prefill": 2,
      "generate (tiny)/decode": 2,
    });
    expect(report.config).toMatchObject({
      "node-llama-cpp": version,
      gpuLayers: 0,
      contextSize: 1024,
      sequences: 1,
      threads: 1,
    });
    // The library's test of its binary, in a child process, is no part of the report.
    expect(report.processes.length).toBe(2);
    expect(tokens.memory.weightsHostBytes.quality).toBe(version === "3.21.1" ? "measured" : "estimated");
    expect(tokens.joulesPerToken).toMatchObject({ value: null, reason: expect.any(String) });
  });

  test("a chat has what its streams gave, and what the library's own meter saw", async () => {
    const { tokens, printed } = await runLlama(
      `${ONE_SEQUENCE} const chat = new lib.LlamaChatSession({ contextSequence: sequence }); let streamed = 0;
      for (const text of ["hello", "and then", "why"]) await chat.prompt(text, { maxTokens: 9, onToken: (ids) => (streamed += ids.length) });
      print({ streamed, metered: sequence.tokenMeter.usedInputTokens + sequence.tokenMeter.usedOutputTokens });`,
      { version },
    );
    // The last token of each answer is not evaluated until the next prompt.
    const promptTokens = printed.metered - (printed.streamed - 3);
    expect(tokens).toMatchObject({ count: 3, outputTokens: 27, promptTokens, repeatedTokens: 0 });
    expect(printed.streamed).toBe(27);
  });

  test("embeddings have a prompt and no output, and only the very same text repeats", async () => {
    const { tokens, printed, job } = await runLlama(
      `const model = await load(), context = await model.createEmbeddingContext({ contextSize: 512 }), texts = [10, 200, 200].map((length) => textOf(length));
      await Promise.all(texts.map((text) => context.getEmbeddingFor(text)));
      print(texts.map((text) => [model.tokens.bos, ...model.tokenize(text)].length));`,
      { version },
    );
    expect(printed).toEqual([12, 202, 202]);
    expect(tokens).toMatchObject({
      count: 3,
      promptTokens: 416,
      outputTokens: 0,
      repeatedTokens: 202,
      firstToken: null,
    });
    expect(countsOf(job.sections)["embed (tiny)"]).toBe(3);
  });

  test("four sequences at once share their batches, each under the section that asked", async () => {
    const { printed } = await runLlama(
      `import { GpuProfiler } from ${library}; const profiler = new GpuProfiler();
      const context = await (await load()).createContext({ contextSize: 512, sequences: 4 });
      await Promise.all([1, 2, 3, 4].map((n) => profiler.measure("client " + n, () => complete(context.getSequence(), textOf(50 * n, n), 40 + n))));
      print(profiler.generations()); profiler.stop();`,
      { version },
    );
    const [tokens] = printed;
    expect(tokens).toMatchObject({ count: 4, promptTokens: 504, outputTokens: 170 });
    expect(
      tokens.sections.map(({ path, promptTokens, outputTokens }) => [path, promptTokens, outputTokens]).sort(),
    ).toEqual([1, 2, 3, 4].map((n) => [`client ${n}`, 50 * n + 1, 40 + n]));
    expect(tokens.meanBatchSequences.value).toBeGreaterThan(1);
    const shared = tokens.sections.reduce((sum, { seconds }) => sum + seconds, 0);
    expect(shared).toBeCloseTo(tokens.prefillSeconds + tokens.decodeSeconds, 4);
  });

  test("the job's own loop over a sequence is a generation, though it never closes the iterator", async () => {
    const { tokens } = await runLlama(
      `${ONE_SEQUENCE} let taken = 0;
      await sequence.evaluateWithoutGeneratingNewTokens(model.tokenize(textOf(20)));
      for await (const _ of sequence.evaluate(model.tokenize(textOf(5, 2)))) if (++taken === 7) break;
      const left = sequence.evaluate(model.tokenize(textOf(9, 3))); await left.next(); await left.next();`,
      { version },
    );
    expect(tokens).toMatchObject({ count: 3, promptTokens: 21 + 6 + 10, outputTokens: 9 });
  });
});

describeLlama("node-llama-cpp", () => {
  test("is counted in each worker, and as one model", async () => {
    const { tokens, job } = await runLlama(
      `import { isMainThread, Worker } from "node:worker_threads"; import { once } from "node:events"; ${ONE_SEQUENCE}
      await complete(sequence, textOf(30), 5);
      if (isMainThread) await once(new Worker(new URL(import.meta.url)), "exit");`,
    );
    expect(job.generations.length).toBe(1);
    expect(tokens).toMatchObject({ count: 2, promptTokens: 62, outputTokens: 10 });
  });

  test("a speculative decoder's guesses are neither prompt nor output", async () => {
    const { tokens, printed } = await runLlama(
      `const context = await (await load()).createContext({ contextSize: 1024 });
      const sequence = context.getSequence({ tokenPredictor: new lib.InputLookupTokenPredictor({ patternLength: { min: 1 }, predictionLength: { max: 3 } }) });
      let streamed = 0; await complete(sequence, textOf(200), 150, { onToken: (ids) => (streamed += ids.length) });
      print({ streamed, ...sequence.tokenPredictions });`,
    );
    expect(printed.validated + printed.refuted).toBeGreaterThan(0);
    expect(tokens).toMatchObject({ count: 1, promptTokens: 201, outputTokens: printed.streamed, repeatedTokens: 0 });
  });

  test("a profiler that is made after the model counts from then on, without tensorglass run", async () => {
    const job = `${SET_UP} ${ONE_SEQUENCE} await complete(sequence, textOf(10), 3);
      const profiler = new (await import(${library})).GpuProfiler(); await new Promise((done) => setTimeout(done, 500));
      await complete(sequence, "0" + textOf(20), 4); print(profiler.generations()); profiler.stop();`;
    const { stdout } = await runNode(["job.mjs"], { cwd: llamaProject({ "job.mjs": job }) });
    expect(JSON.parse(stdout)).toMatchObject([{ count: 1, promptTokens: 21, outputTokens: 4 }]);
  });

  test("a job that a signal ends has what its context held, and is not told to shrink it", async () => {
    const { tokens, kinds } = await runLlama(
      `const sequence = (await (await load()).createContext({ contextSize: 8192 })).getSequence();
      await complete(sequence, textOf(1200), 2); process.kill(process.pid, "SIGKILL");`,
      { shape: { width: 512, layers: 5, hidden: 32 } },
    );
    expect([tokens.contextPeakTokens, kinds]).toEqual([1202, ["failed"]]);
  });

  test("the example serves its clients", async () => {
    const { job, code } = await runIn(projectOf({}), [join(root, "out/examples/chat.js")]);
    expect([code, job.generations]).toMatchObject([
      0,
      [{ count: 96, outputTokens: 96 * 60, sections: [{ path: "POST /ask" }] }],
    ]);
  });

  test("each of 1,000 requests from 32 clients has its own generation, and its wait is in the queue", async () => {
    const { tokens, printed, job } = await runLlama(
      `import { createServer } from "node:http"; import { once } from "node:events";
      const context = await (await load()).createContext({ contextSize: 256, sequences: 4 });
      const [free, waiting] = [[0, 1, 2, 3].map(() => context.getSequence()), []], NAMES = ["/ask", "/sum", "/tell", "/sort", "/name", "/list", "/rank", "/plan"];
      const server = createServer(async ({ url }, response) => {
        const n = NAMES.indexOf(url), sequence = free.pop() ?? (await new Promise((give) => waiting.push(give)));
        await sequence.clearHistory();
        response.end(await complete(sequence, textOf(n + 1), n + 2));
        waiting.length > 0 ? waiting.shift()(sequence) : free.push(sequence);
      });
      await once(server.listen(0, "127.0.0.1"), "listening"); let sent = 0;
      await Promise.all(Array.from({ length: 32 }, async () => {
        while (sent < 1000) await (await fetch("http://127.0.0.1:" + server.address().port + NAMES[sent++ % 8])).text(); }));
      server.close(); server.closeAllConnections(); print(NAMES);`,
    );
    const expected = printed.map((name, n) => [`GET ${name}`, 125, 125 * (n + 2), 125 * (n + 2)]).sort();
    expect(tokens.sections.map((each) => [each.path, each.count, each.promptTokens, each.outputTokens]).sort()).toEqual(
      expected,
    );
    for (const [path] of expected) expect(countsOf(job.sections)[`${path}/generate (tiny)/decode`]).toBe(125);
    expect(countsOf(job.sections)["generate (tiny)"]).toBeUndefined();
    // With 32 clients for 4 sequences, most of the time to the first token is the wait for one.
    expect(tokens.queue.meanSeconds).toBeGreaterThan(tokens.firstToken.meanSeconds / 2);
  });
});
