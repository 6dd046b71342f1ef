// What following a language model costs, and how close its times are to a client's.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { GpuProfiler } from "tensorglass";
import { writeGguf } from "../tiny-gguf.mjs";
import { startLlama, streamTokens } from "../verify/streaming-client.mjs";
import { interleave, quiet, report } from "./harness.mjs";

const SCALE = Number(process.env.BENCH_SCALE ?? 1);

const withModel = (shape, body) => async () => {
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  writeGguf(join(folder, "model.gguf"), shape);
  await body(join(folder, "model.gguf"), folder);
  rmSync(folder, { recursive: true });
};

async function costOfToken(model, folder) {
  const timeOf = (...args) =>
    JSON.parse(String(execFileSync(process.execPath, args, { stdio: ["ignore", "pipe", "ignore"] })).split("\n")[0]);
  for (const length of [200, 20]) {
    const job = ["scripts/bench/language-job.mjs", model, length];
    const { alone, ...watched } = await interleave(Math.ceil(21 * SCALE), {
      alone: () => timeOf(...job),
      nothing: () => timeOf(...job),
      "a profiler": () => timeOf(...job, "profiled"),
      "tensorglass run": () =>
        timeOf("dist/cli.js", "run", "--out", mkdtempSync(join(folder, "run-")), "--", process.execPath, ...job),
    });
    report(
      `a token alone, in answers of ${length}`,
      alone.map(([, wall]) => wall),
      "µs",
    );
    for (const [name, times] of Object.entries(watched))
      for (const [index, of] of ["the job's thread", "the clock"].entries())
        report(
          `  ${name} adds, by ${of}`,
          times.map((each, round) => each[index] - alone[round][index]),
          "µs",
          { atMost: 20 },
        );
  }
}

async function againstClient(modelPath) {
  const llama = await startLlama("test/llama", { gpu: false, maxThreads: 1 });
  const sequence = (await (await llama.loadModel({ modelPath })).createContext({ contextSize: 2048 })).getSequence();
  for (const promptLength of [10, 1000]) {
    const [firstErrors, rateErrors] = [[], []];
    for (let round = 0; round < 20; round++) {
      const profiler = new GpuProfiler(quiet);
      const client = await streamTokens(sequence, promptLength, 100);
      const [{ firstToken, decodeTokensPerSecond }] = profiler.generations();
      profiler.stop();
      firstErrors.push(Math.abs(1000 * firstToken.p50Seconds - client.firstTokenMs));
      rateErrors.push(100 * Math.abs(decodeTokensPerSecond.value / client.tokensPerSecond - 1));
    }
    report(`first token of a prompt of ${promptLength}, largest error`, Math.max(...firstErrors), "ms", { atMost: 2 });
    report("  its tokens a second, largest error", Math.max(...rateErrors), "%", { atMost: 5 });
  }
}

export const benchmarks = {
  "cost of a token": { run: withModel({}, costOfToken) },
  "a language model's times against a client's": { run: withModel({ width: 256, layers: 4 }, againstClient) },
};
