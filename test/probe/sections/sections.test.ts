import { setTimeout as sleep } from "node:timers/promises";
import { GpuProfiler, toMetrics } from "tensorglass";
import { describe, expect, test } from "vitest";
import { recordingLogger, silent } from "../../support/logger.js";

const start = (options = {}) => new GpuProfiler({ logger: silent, ...options });
const counts = (profiler) => Object.fromEntries(profiler.sections().map((row) => [row.path, row.count]));

describe("sections", () => {
  test("nest, and are totalled by path in the order they first began", () => {
    using profiler = start();
    for (let i = 0; i < 3; i++) {
      using _step = profiler.section("step");
      profiler.section("data").end();
      using _train = profiler.section("train");
      profiler.section("data").end();
    }
    expect(Object.entries(counts(profiler))).toEqual([
      ["step", 3],
      ["step/data", 3],
      ["step/train", 3],
      ["step/train/data", 3],
    ]);
  });

  test("last no less than their body and no more than the time around them", async () => {
    using profiler = start();
    const before = performance.now();
    const section = profiler.section("wait");
    const bodyStart = performance.now();
    await sleep(20);
    const body = performance.now() - bodyStart;
    const { durationSeconds } = section.end();
    expect(durationSeconds.quality).toBe("measured");
    expect(durationSeconds.value * 1000).toBeGreaterThanOrEqual(body);
    expect(durationSeconds.value * 1000).toBeLessThanOrEqual(performance.now() - before);
  });

  test("end when their block throws", () => {
    using profiler = start();
    expect(() => {
      using _ = profiler.section("bad");
      throw new Error("from the body");
    }).toThrow("from the body");
    profiler.section("next").end();
    expect(counts(profiler)).toEqual({ bad: 1, next: 1 });
  });

  test("count once and keep their figures when ended twice", async () => {
    using profiler = start();
    const section = profiler.section("once");
    const first = section.end();
    await sleep(15);
    expect(section.end()).toEqual(first);
    expect(section.summary()).toEqual(first);
    expect(counts(profiler)).toEqual({ once: 1 });
  });

  test("of concurrent tasks are siblings, with explicit children under each", async () => {
    using profiler = start();
    const task = async (ms) => {
      using load = profiler.section("load");
      await sleep(ms);
      using _ = load.section("decode");
      await sleep(1);
    };
    await Promise.all([task(30), task(1), task(15)]);
    expect(counts(profiler)).toEqual({ load: 3, "load/decode": 3 });
  });

  test("that keep overlapping one another stay at the top level", () => {
    using profiler = start();
    let open = profiler.section("a");
    for (let i = 1; i < 30_000; i++) {
      const next = profiler.section("abc"[i % 3]);
      open.end();
      open = next;
    }
    open.end();
    expect(counts(profiler)).toEqual({ a: 10_000, b: 10_000, c: 10_000 });
  });

  test("have quantiles within 0.8% of the nearest rank", () => {
    using profiler = start();
    const seconds = Array.from({ length: 1000 }, (_, i) => {
      const section = profiler.section("spin");
      for (const end = performance.now() + i / 5000; performance.now() < end; );
      return section.end().durationSeconds.value;
    }).sort((a, b) => a - b);
    const [row] = profiler.sections();
    for (const [key, rank] of Object.entries({ p50Seconds: 500, p95Seconds: 950, p99Seconds: 990 })) {
      expect(Math.abs(row[key] / seconds[rank - 1] - 1)).toBeLessThan(0.008);
    }
    expect([row.minSeconds, row.maxSeconds]).toEqual([seconds[0], seconds[999]]);
    expect(row.meanSeconds).toBeCloseTo(seconds.reduce((a, b) => a + b) / 1000, 12);
  });

  test("beyond 10,000 names are added up as one, with one warning", () => {
    const logger = recordingLogger();
    using profiler = start({ logger });
    for (let i = 0; i < 10_050; i++) profiler.section(`step ${i}`).end();
    expect(profiler.sections().at(-1)).toMatchObject({ path: "(other)", count: 50 });
    expect(logger.lines.warn.filter((line) => line.includes("10,000 distinct"))).toHaveLength(1);
  });

  test("beyond 50,000 open ones are only timed, with one warning", () => {
    const logger = recordingLogger();
    using profiler = start({ logger });
    for (let i = 0; i < 50_005; i++) profiler.section("forgotten");
    expect(profiler.section("one more").end().hostMemoryPeakBytes.reason).toMatch(/50,000 sections are open/);
    expect(logger.lines.warn.filter((line) => line.includes("50,000"))).toHaveLength(1);
  });
});

describe("measure", () => {
  test("returns the body's result, and rethrows its error, sync or async", async () => {
    using profiler = start();
    const error = new Error("mine");
    expect(profiler.measure("m", () => 7)).toBe(7);
    expect(await profiler.measure("m", async () => 8)).toBe(8);
    expect(() =>
      profiler.measure("m", () => {
        throw error;
      }),
    ).toThrow(error);
    await expect(profiler.measure("m", () => Promise.reject(error))).rejects.toBe(error);
    expect(counts(profiler)).toEqual({ m: 4 });
  });

  test("keeps bodies that run side by side apart, and nests what follows an await", async () => {
    using profiler = start();
    await Promise.all([profiler.measure("slow", () => sleep(20)), profiler.measure("quick", () => sleep(1))]);
    await profiler.measure("outer", async () => {
      await null;
      profiler.measure("inner", () => {});
    });
    expect(counts(profiler)).toEqual({ slow: 1, quick: 1, outer: 1, "outer/inner": 1 });
  });
});

describe("stop", () => {
  test("ends open sections, and fixes every figure", async () => {
    const profiler = start();
    const open = profiler.section("open");
    const final = profiler.stop();
    const [table, ended] = [profiler.table(), open.summary()];
    await sleep(30);
    profiler.resetPeaks();
    profiler.summary().durationSeconds.value = -1;
    expect(profiler.stop()).toEqual(final);
    expect(open.end()).toEqual(ended);
    expect(profiler.table()).toBe(table);
    expect(counts(profiler)).toEqual({ open: 1 });
  });

  test("leaves later sections harmless, with only a duration", () => {
    const profiler = start();
    profiler.stop();
    expect(profiler.measure("late", () => 1)).toBe(1);
    const late = profiler.section("late").end();
    expect(late.durationSeconds.value).toBeGreaterThan(0);
    expect(late.hostMemoryPeakBytes).toEqual({
      value: null,
      quality: "unavailable",
      reason: "The profiler had stopped.",
    });
    expect(profiler.sections()).toEqual([]);
  });
});

describe("bad input", () => {
  test.each([
    [{ intervalMs: 0 }, /intervalMs .* from 1 to 60000, but it is 0/],
    [{ intervalMs: Number.NaN }, /intervalMs .* but it is NaN/],
    [{ intervalMs: "10" }, /intervalMs .* but it is '10'/],
    [{ device: -1 }, /device .* UUID/],
    [{ device: "0" }, /device .* whole number/],
    [{ required: "yes" }, /required .* true or false/],
    [{ logger: {} }, /logger .* info, warn and error/],
    [{ interval: 5 }, /no option 'interval'. It has .*intervalMs/],
    [null, /options of GpuProfiler must be an object/],
  ])("%j names the option and what is allowed", (options, message) => {
    expect(() => new GpuProfiler(options)).toThrow(message);
  });

  test.each(["", "  ", 5, undefined, "x".repeat(1001)])(
    "section name %# is refused, and nothing is left open",
    (name) => {
      using profiler = start();
      expect(() => profiler.section(name)).toThrow(/a section's name must be/);
      expect(profiler.section("fine").end().path).toBe("fine");
    },
  );

  test("toMetrics refuses what is not a result", () => {
    expect(() => toMetrics(undefined)).toThrow(/such as profiler.summary\(\)/);
  });

  test("a logger that throws does not reach the job", () => {
    const broken = () => {
      throw new Error("disk full");
    };
    using profiler = new GpuProfiler({ device: 99, logger: { info: broken, warn: broken, error: broken } });
    expect(profiler.summary().gpuError).toBeTruthy();
  });
});

describe("table", () => {
  test("shows escapes in a name as text, and lines up wide characters", () => {
    using profiler = start();
    for (const name of ["\x1b[31mred\nline", "訓練", "abcd"]) profiler.section(name).end();
    const lines = profiler.table().split("\n");
    expect(lines[2]).toContain("\\x1b[31mred\\x0aline");
    expect(lines[3].indexOf("1")).toBe(lines[4].indexOf("1") - 2);
  });

  test("gives the whole path of a section whose parent is still open", () => {
    using profiler = start();
    using _ = profiler.section("epoch");
    profiler.measure("step", () => profiler.section("data").end());
    expect(profiler.table()).toMatch(/^epoch\/step .*\n {2}data /m);
  });
});
