import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { HOSTILE_NAMES } from "../../../support/cli.js";
import { describeOnnx, ORT_PACKAGES } from "../../../support/onnx.js";
import { runNode, scratchDir } from "../../../support/process.js";
import { graph, node, scalar } from "./models.js";
import { jobOf, runWithOps } from "./support.js";

const dense = (name = "dense") => ({
  nodes: [node("MatMul", "x,w", "a", { name }), node("Tanh", "a", "y", { name: "squash" })],
  inputs: { x: ["n", 8] },
  weights: { w: [8, 16] },
});
const FLOPS_OF_A_ROW = 2 * 8 * 16;
const LOAD = 'const session = await ort.InferenceSession.create("net.onnx");';
const runs = (count) => `for (let n = 1; n <= ${count}; n++) await session.run({ x: ones(n, 8) });`;
const rowsOf = ({ job }, layer = "dense") => job.ops.filter((row) => row.layer === layer);

/** Also checks that the job's folder and its temporary folder hold nothing new. */
async function profiled(ort, code, { models = { net: dense() }, flags = undefined, env = {} } = {}) {
  const [folder, temporary] = [jobOf(ort, models, code), scratchDir()];
  const before = readdirSync(folder);
  const result = await runWithOps(folder, { TMPDIR: temporary, NODE_DISABLE_COMPILE_CACHE: "1", ...env }, flags);
  expect(readdirSync(temporary)).toEqual([]);
  return {
    ...result,
    folder,
    made: readdirSync(folder).filter((name) => !before.includes(name) && !name.startsWith("run-")),
  };
}

describeOnnx("run --ops on an ONNX model", () => {
  describe.each(ORT_PACKAGES)("on %s", (ort) => {
    test("profiles the runs after the first, and changes no output, error or message", async () => {
      const branch = graph({ nodes: [node("MatMul", "x,w", "out")], outputs: { out: {} } });
      const choice = {
        ...dense(),
        nodes: [node("If", "c", "y", { then_branch: branch, else_branch: branch })],
        inputs: { x: ["n", 8], c: scalar("bool", 1) },
      };
      const result = await profiled(
        ort,
        `const options = Object.freeze({ intraOpNumThreads: 1 });
        const session = await ort.InferenceSession.create("net.onnx", options);
        for (let n = 1; n <= 9; n++) console.log((await session.run({ x: ones(n, 8) })).y.data.join());
        await session.run({ x: ones(1, 9) }).catch((error) => console.log(error.message));
        for (const bad of ["missing.onnx", "job.cjs"]) await ort.InferenceSession.create(bad).catch((error) => console.log(error.message));
        const choice = await ort.InferenceSession.create(require("node:fs").readFileSync("choice.onnx"));
        console.log((await choice.run({ x: ones(1, 8), c: new ort.Tensor("bool", [1], []) })).y.data.join());
        console.error("over");`,
        { models: { net: dense(), choice }, flags: ["--ops", "3"] },
      );
      const plain = await runNode(["job.cjs"], { cwd: result.folder });
      expect(result).toMatchObject({ code: 0, stdout: plain.stdout, made: [], report: { warnings: [] } });
      expect(result.stderr.slice(0, plain.stderr.length)).toBe(plain.stderr);
      const section = "net, runs 2 to 4";
      expect(rowsOf(result)).toMatchObject([
        { section, provider: "cpu", phase: "forward", timing: "host", calls: 3, flops: (2 + 3 + 4) * FLOPS_OF_A_ROW },
      ]);
      expect(result.job.opParameters).toEqual([
        { section, parameters: 128 },
        { section: expect.stringMatching(/^model of \d+ bytes, run 1$/), parameters: 128 },
      ]);
      expect(result.stderr).toMatch(/^MatMul +cpu +forward +net, runs 2 to 4 +host +3 /m);
    });

    test.each([
      ["ends", "", 0],
      ["calls process.exit", "process.exit(3);", 3],
      ["throws", 'throw new Error("fails");', 1],
      ["releases the session", "await session.release();", 0],
      ["ends a profile that it never began", "session.endProfiling();", 0],
    ])("keeps the profile of a job that %s early", async (_, ending, code) => {
      const result = await profiled(ort, `${LOAD} ${runs(3)} ${ending}`);
      expect(result).toMatchObject({ code, made: [], report: { warnings: [] } });
      expect(rowsOf(result)).toMatchObject([{ section: "net, runs 2 to 3", calls: 2, flops: 5 * FLOPS_OF_A_ROW }]);
    });

    test("takes node names as text, whether or not the runtime's profile escapes them", async () => {
      const names = [...HOSTILE_NAMES, "back\\slash", "名前 & co"];
      const nodes = names.map((name, i) =>
        node("Tanh", i ? `t${i}` : "x", i === names.length - 1 ? "y" : `t${i + 1}`, { name }),
      );
      const result = await profiled(ort, `${LOAD} ${runs(2)}`, { models: { net: { nodes, inputs: { x: ["n", 8] } } } });
      expect(result.job.ops.flatMap(({ layer }) => layer ?? []).sort()).toEqual(names.sort());
      expect(result.stderr).not.toContain("\x1b[2J");
    });
  });

  const [ort] = ORT_PACKAGES;

  test("lets a dropped session be freed, and still has its profile", async () => {
    const result = await profiled(
      ort,
      `const binding = Object.values(require.cache).find(({ id }) => id.endsWith("onnxruntime_binding.node")).exports;
      let native;
      binding.InferenceSession = new Proxy(binding.InferenceSession, {
        construct: (target) => (native = new WeakRef(new target())).deref(),
      });
      await (async () => { ${LOAD} ${runs(3)} })();
      for (let turn = 0; turn < 5; turn++) { await new Promise(setImmediate); gc(); }
      console.log(native.deref() === undefined);`,
      { env: { NODE_OPTIONS: "--expose-gc" } },
    );
    expect(result.stdout).toBe("true\n");
    expect(rowsOf(result)).toMatchObject([{ calls: 2 }]);
  });

  test("takes only the first session of a model, and marks a lone run as warm-up", async () => {
    const result = await profiled(ort, `for (let i = 0; i < 4; i++) { ${LOAD} ${runs(1)} await session.release(); }`);
    expect(rowsOf(result)).toMatchObject([{ section: "net, run 1", phase: "warm-up", calls: 1 }]);
  });

  test("profiles a model in a worker", async () => {
    const code = `const threads = require("node:worker_threads");
      if (threads.isMainThread) return new threads.Worker(__filename);
      ${LOAD} ${runs(3)}`;
    expect(rowsOf(await profiled(ort, code))).toMatchObject([{ calls: 2 }]);
  });

  test("a kill leaves no file, and the report says what it lost; after a pause it loses nothing", async () => {
    const KILL = 'process.kill(process.pid, "SIGKILL");';
    const written = (text) => `const fs = require("node:fs"), run = process.env.TENSORGLASS_RUN_DIR;
      const has = (name) => name.endsWith(".jsonl") && fs.readFileSync(run + "/" + name, "utf8").includes('${text}');
      while (!fs.readdirSync(run).some(has)) await new Promise((resolve) => setTimeout(resolve, 20));`;
    const lost = await profiled(ort, `${LOAD} ${runs(1)} ${written('"isPending":true')} ${KILL}`);
    expect(lost.report.warnings).toContainEqual(expect.stringContaining("--ops has no table for net"));
    const kept = await profiled(ort, `${LOAD} ${runs(2)} ${written('"isPending":false')} ${KILL}`);
    expect(kept.report.warnings.join()).not.toContain("--ops");
    expect(rowsOf(kept)).toMatchObject([{ section: "net, run 2", calls: 1 }]);
  });

  test("leaves a job's own profile to the job, and says so", async () => {
    const result = await profiled(
      ort,
      `const session = await ort.InferenceSession.create("net.onnx", { enableProfiling: true, profileFilePrefix: "own" });
      ${runs(9)} session.endProfiling();
      const fs = require("node:fs"), file = fs.readdirSync(".").find((name) => name.startsWith("own"));
      console.log(JSON.parse(fs.readFileSync(file)).filter(({ name }) => name === "model_run").length);`,
    );
    expect(result).toMatchObject({ stdout: "9\n", job: { ops: [] } });
    expect(result.report.warnings).toEqual([expect.stringMatching(/no table for net: the job sets enableProfiling/)]);
  });

  test("with no temporary folder the job runs on, and the report says why it has no table", async () => {
    const result = await profiled(ort, `process.env.TMPDIR = "absent"; ${LOAD} ${runs(3)}`);
    expect(result).toMatchObject({ code: 0, job: { ops: [] } });
    expect(result.report.warnings).toEqual([expect.stringMatching(/no table for net: .*Set TMPDIR/)]);
    expect(existsSync(join(result.folder, "absent"))).toBe(false);
  });

  test("without the flag, the job loads none of the profiling code", async () => {
    const loaded = 'console.log(Object.keys(require.cache).some((file) => file.endsWith("onnx-profiling.js")));';
    const printed = async (flags) => (await profiled(ort, `${LOAD} ${runs(2)} ${loaded}`, { flags })).stdout;
    expect([await printed([]), await printed(["--ops"])]).toEqual(["false\n", "true\n"]);
  });
});
