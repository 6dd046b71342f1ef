import { expect, test } from "vitest";
import { onDouble } from "../../support/process.js";

const rate = ({ GpuProfiler, efficiency, countFlops, loadTf, input }) => {
  const profiler = new GpuProfiler();
  const step = { ...profiler.section("step").end(), durationSeconds: { value: 2, quality: "measured", reason: null } };
  const tf = input.onCpu && loadTf();
  return efficiency(tf ? countFlops(() => tf.eye(2).matMul(tf.eye(2))) : 156e12, step, input.options);
};

test.concurrent.each([
  ["NVIDIA A100-SXM4-80GB", {}, "tf32", 50],
  ["NVIDIA A100-SXM4-80GB", { precision: "bf16" }, "bf16", 25],
  ["NVIDIA H100 PCIe", { peakFlopsPerSecond: 780e12 }, null, 10],
  ["Tesla V100-SXM2-16GB", { precision: "fp16" }, "fp16", 62.4],
  ["Tesla T4", { precision: "bf16" }, null, null],
  ["NVIDIA L40", {}, null, null],
])("78 TFLOP/s on %s with %j", async (card, options, precision, percent) => {
  const result = await onDouble(`name 0 ${card}`, rate, { input: { options } });
  expect(result).toMatchObject({ flopsPerSecond: { value: 78e12 }, precision, utilizationPercent: { value: percent } });
  if (percent === null) expect(result.utilizationPercent.reason).toMatch(/peakFlopsPerSecond/);
});

test("more than the peak is not called measured, and work on the CPU is no use of the card", async () => {
  expect((await onDouble("name 0 Tesla T4", rate, { input: {} })).utilizationPercent.quality).toBe("estimated");
  const { utilizationPercent } = await onDouble("name 0 Tesla T4", rate, { input: { onCpu: true } });
  expect(utilizationPercent).toMatchObject({ value: null, reason: expect.stringContaining("on the CPU") });
});

test("with sync, a kernel's time includes the work that it queued on the device", async () => {
  const [device, host] = await onDouble("", ({ loadTf, profileOps, gpu }) => {
    const tf = loadTf();
    const x = tf.ones([1]);
    tf.backend().isUsingGpuDevice = true;
    const kernelFunc = ({ backend }) => backend.makeTensorInfo([], "float32", [gpu("work 0 0.3")]);
    tf.registerKernel({ kernelName: "Launch", backendName: "cpu", kernelFunc });
    return [{}, { sync: false }].map((options) => profileOps(() => tf.engine().runKernel("Launch", { x }), options));
  });
  expect(device.timing).toBe("device");
  expect(device.seconds).toBeGreaterThan(0.29);
  expect(host).toMatchObject({ timing: "host", timingReason: expect.stringContaining("launch") });
});
