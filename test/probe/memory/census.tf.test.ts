import { GpuProfiler } from "tensorglass";
import { expect, test } from "vitest";
import { recordingLogger, silent } from "../../support/logger.js";
import { describeTf, disposeAfterEachTest, leavingNoTensor, onNode, tf } from "../../support/tf.js";

const brief = (groups) => groups.map(({ dtype, shape, count, bytes }) => `${count} ${dtype}[${shape}] ${bytes}`);

describeTf("census", () => {
  disposeAfterEachTest();

  test("groups by shape and type, largest first, with the right bytes for each type", () => {
    using profiler = new GpuProfiler({ logger: silent });
    tf.zeros([10, 10]);
    tf.zeros([10, 10]);
    tf.zeros([10, 10], "int32");
    tf.zeros([100], "bool");
    tf.tensor(["ab", "é", "日本"]); // 2 + 2 + 6 bytes of UTF-8
    tf.tidy(() => tf.complex(tf.zeros([30]), tf.zeros([30])));
    const census = leavingNoTensor(() => profiler.census());
    expect(brief(census.groups)).toEqual([
      "2 float32[10,10] 800",
      "1 int32[10,10] 400",
      "1 complex64[30] 240",
      "1 bool[100] 100",
      "1 string[3] 10",
    ]);
    expect(census).toMatchObject({ count: 6, bytes: 1550, growth: null });
  });

  test("counts views once, and tells variables from other tensors", () => {
    using profiler = new GpuProfiler({ logger: silent });
    const x = tf.zeros([8, 8]);
    x.reshape([64]);
    tf.variable(x);
    const { groups, bytes } = profiler.census();
    expect(bytes).toBe(256);
    expect(groups.map((group) => [group.shape, group.variable, group.bytes])).toEqual([
      [[8, 8], true, 256],
      [[8, 8], false, 0],
      [[64], false, 0],
    ]);
  });

  test("lists what grew, largest increase first, or says that nothing did", () => {
    const logger = recordingLogger();
    using profiler = new GpuProfiler({ logger });
    tf.zeros([500]);
    const shrinks = tf.zeros([7]);
    profiler.census("start");
    for (const size of [2, 2, 2, 50]) tf.zeros([size]);
    shrinks.dispose();
    expect(brief(profiler.census("later", { top: 1, topGrowth: 1 }).growth)).toEqual([
      "1 float32[50] 200",
      "3 float32[2] 24",
    ]);
    expect(logger.lines.info[1]).toMatch(
      /^\[Census later\] 5 tensors.*\[500\].*and 2 more groups.*\+1 float32 \[50\], \+200 B\n {2}and 1 more group$/s,
    );
    expect(profiler.census().growth).toEqual([]);
    expect(logger.lines.info[2]).toContain("No group grew");
    expect(profiler.census("alone", { compare: false }).growth).toBeNull();
  });

  test("says how many older tensors it cannot list, and lists older variables", () => {
    tf.engine().endScope();
    const old = [tf.zeros([100]), tf.zeros([50])];
    tf.engine().startScope();
    tf.tidy(() => tf.variable(tf.zeros([3])));
    const logger = recordingLogger();
    using profiler = new GpuProfiler({ logger });
    const census = profiler.census();
    tf.dispose(old);
    expect(census).toMatchObject({
      count: 3,
      bytes: 612,
      unlisted: { count: 2, bytes: 600 },
      groups: [{ variable: true }],
    });
    expect(logger.lines.info[0]).toContain("older than the profiler: 2 tensors, 600 B");
  });

  test("logs on rank 0 only, unless told otherwise", () => {
    const logger = recordingLogger();
    using profiler = new GpuProfiler({ logger, rank: 1 });
    profiler.census("quiet");
    profiler.vramSnapshot("quiet");
    profiler.census("loud", { allRanks: true });
    expect(logger.lines.info).toEqual([expect.stringContaining("loud")]);
  });

  test("at a section's peak shows tensors that have gone, and none that came later", () => {
    using profiler = new GpuProfiler({ logger: silent });
    tf.zeros([10]);
    const section = profiler.section("step", { peakCensus: true });
    tf.zeros([300]).dispose();
    tf.tidy(() => void [tf.zeros([200]), tf.zeros([200])]);
    tf.zeros([50]);
    const { tensorPeakBytes } = section.end();
    tf.zeros([5000]);
    expect(brief(section.peakCensus().groups)).toEqual(["2 float32[200] 1600", "1 float32[10] 40"]);
    expect(section.peakCensus().bytes).toBe(tensorPeakBytes.value);
    expect(profiler.section("plain").peakCensus()).toBeNull();
  });

  if (!onNode) {
    test("after stop is refused, with the fix", () => {
      const profiler = new GpuProfiler({ logger: silent });
      profiler.stop();
      expect(() => profiler.census()).toThrow(/before stop/);
      expect(profiler.vramSnapshot("late").tensorBytes.value).toBeNull();
    });
  }
});
