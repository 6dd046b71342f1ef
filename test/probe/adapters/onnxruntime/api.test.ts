import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { efficiency, GpuProfiler, ProfilingUnavailable, profileOnnx, toMetrics, toTable } from "tensorglass";
import { expect, onTestFinished, test, vi } from "vitest";
import { silentLogger } from "../../../../src/base/logger.js";
import { readModelFile } from "../../../../src/probe/adapters/onnxruntime/profiling/model-file.js";
import { reportOf } from "../../../support/cli.js";
import { describeOnnx, loadOrt, OCR_MODELS } from "../../../support/onnx.js";
import { scratchDir } from "../../../support/process.js";
import { modelOf, node } from "./models.js";

const MODEL = modelOf({
  nodes: [node("MatMul", "x,w", "y", { name: "dense" })],
  inputs: { x: [2, 8] },
  weights: { w: [8, 16] },
});

function fileOf(content) {
  const file = join(scratchDir(), "net.onnx");
  writeFileSync(file, content);
  return file;
}

describeOnnx("profileOnnx", () => {
  const request = (changes = {}) => {
    const ort = loadOrt();
    return { ort, model: MODEL, feeds: { x: new ort.Tensor(new Float32Array(16), [2, 8]) }, ...changes };
  };

  test("gives what toTable, toMetrics and efficiency take, and is in a recorded run", async () => {
    const runDir = scratchDir();
    const profiler = new GpuProfiler({ runDir, logger: silentLogger });
    const section = profiler.section("serve");
    const profile = await profileOnnx(request({ model: fileOf(MODEL) }));
    const summary = section.end();
    profiler.stop();
    expect(profile.ops.byShapes).toMatchObject([
      { kernel: "MatMul", provider: "cpu", calls: 1, flops: 512, outputBytes: 128 },
    ]);
    expect(toTable(profile, { by: "layer" })).toMatch(/^dense +cpu +1 .* 512 +128 B$.*256 MACs.*^128 parameters$/ms);
    expect(toTable(profile.ops)).toMatch(/^Kernel +Provider +Calls +Host time +Share +FLOPs +Output$/m);
    expect(toMetrics(profile)).toMatchObject({ params: 128, flops: 512, macs: 256 });
    expect(efficiency(profile, summary).flopsPerSecond.value).toBe(512 / summary.durationSeconds.value);
    const [{ opParameters }] = (await reportOf(runDir)).processes;
    expect(opParameters).toEqual([{ section: "profileOnnx of net", parameters: 128 }]);
  });

  test("takes an ArrayBuffer, or a view into one", async () => {
    const padded = new Uint8Array([9, 9, 9, ...MODEL, 9]);
    for (const model of [Uint8Array.from(MODEL).buffer, padded.subarray(3, -1)]) {
      expect(await profileOnnx(request({ model }))).toMatchObject({ params: 128, macs: 256 });
    }
  });

  test("counts the ops of an .ort file, and says why it has no parameter count", async () => {
    const model = join(scratchDir(), "net.ort");
    const saving = { optimizedModelFilePath: model, graphOptimizationLevel: "basic" };
    await (await loadOrt().InferenceSession.create(MODEL, saving)).release();
    const expected = { params: null, paramsReason: expect.stringContaining(".ort"), macs: 256 };
    expect(await profileOnnx(request({ model }))).toMatchObject(expected);
  });

  test("leaves no file and no descriptor, whether it succeeds or fails", async () => {
    await profileOnnx(request());
    const temporary = scratchDir();
    vi.stubEnv("TMPDIR", temporary);
    onTestFinished(() => void vi.unstubAllEnvs());
    const open = readdirSync("/proc/self/fd").length;
    await profileOnnx(request({ sessionOptions: Object.freeze({ intraOpNumThreads: 1 }) }));
    await expect(profileOnnx(request({ feeds: {} }))).rejects.toThrow(/does not run on these feeds: .*'x' is missing/);
    const sessionOptions = { executionProviders: ["none"] };
    await expect(profileOnnx(request({ sessionOptions }))).rejects.toThrow(/does not load in ONNX Runtime: .*none/);
    expect(readdirSync(temporary)).toEqual([]);
    expect(readdirSync("/proc/self/fd")).toHaveLength(open);
  });

  test.each([
    [{ ort: undefined }, /the option ort of profileOnnx must be the module of import/],
    [{ model: 7 }, /the option model of profileOnnx must be the path of an ONNX file, or its bytes, but it is 7/],
    [{ feeds: undefined }, /the option feeds of profileOnnx must be an object of the input tensors/],
    [{ inputs: {} }, /profileOnnx has no option 'inputs'/],
  ])("refuses %o", async (changes, message) => {
    await expect(profileOnnx(request(changes))).rejects.toThrow(message);
  });

  test.each([
    ["missing", () => join(scratchDir(), "absent.onnx"), /absent.onnx cannot be read: ENOENT/],
    ["a folder", scratchDir, /it is not a file/],
    ["empty", () => fileOf(""), /it is empty/],
    ["cut short", () => fileOf(readFileSync(OCR_MODELS.classifier.path).subarray(0, 300_000)), /cut short.*Download/],
    ["a Git LFS pointer", () => fileOf("version https://git-lfs.github.com/spec/v1\noid sha256:00\n"), /git lfs pull/],
    ["a web page", () => fileOf("<!DOCTYPE html><title>Not found</title>"), /such as a web page/],
  ])("says so where the model is %s", async (_, make, message) => {
    const error = await profileOnnx(request({ model: make() })).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ProfilingUnavailable);
    expect(error.message).toMatch(message);
  });
});

test("a model with any bytes changed or cut off is read, or refused with the cause and the fix", () => {
  const edits = fc.array(fc.tuple(fc.nat(MODEL.length - 1), fc.nat(255)), { maxLength: 4 });
  fc.assert(
    fc.property(edits, fc.option(fc.nat(MODEL.length), { nil: undefined }), (changes, length) => {
      const bytes = Uint8Array.from(MODEL);
      for (const [at, value] of changes) bytes[at] = value;
      let params = Number.NaN;
      try {
        ({ params } = readModelFile(bytes.slice(0, length)));
      } catch (error) {
        return void expect(error.message).toMatch(/^(it|the field|byte \d+) .*\. (Download|Run|Unpack)/);
      }
      expect(params).toBeGreaterThanOrEqual(0);
    }),
    { seed: 18, numRuns: 2000 },
  );
});
