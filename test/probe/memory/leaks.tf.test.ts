import { assertNoLeaks, GpuProfiler } from "tensorglass";
import { describe, expect, test, vi } from "vitest";
import { markedLines } from "../../support/lines.js";
import { silent } from "../../support/logger.js";
import { describeTf, engineIsWrapped, smallData, smallModel, tf } from "../../support/tf.js";

// Stacks are rationed by the time that they take, and on a slow or busy machine these tests would spend the allowance.
vi.spyOn(performance, "now").mockReturnValue(performance.now());

const at = markedLines(import.meta.url);
const start = (options = {}) => new GpuProfiler({ logger: silent, ...options });

const leaks = {
  "no tidy": ({ xs }) => {
    xs.square(); // @no tidy
  },
  "tf.keep": ({ xs }) =>
    tf.tidy(() => {
      const doubled = xs.mul(2);
      tf.keep(doubled.add(1)); // @tf.keep
    }),
  "a result of predict": ({ xs, model }) => {
    model.predict(xs).dataSync(); // @a result of predict
  },
  "an async function": async ({ xs }) => {
    await xs.data();
    tf.scalar(1); // @an async function
  },
  "a fit callback": ({ xs, ys, model }) => {
    const onBatchEnd = () => {
      tf.scalar(1); // @a fit callback
    };
    return model.fit(xs, ys, { batchSize: 4, verbose: 0, callbacks: { onBatchEnd } });
  },
  "a variable": () => {
    tf.tidy(() => {
      tf.variable(tf.zeros([2])); // @a variable
    });
  },
};

describeTf("a planted leak", () => {
  test.each(Object.keys(leaks))("(%s) is traced to its line by the third census", async (name) => {
    using profiler = start();
    const job = { ...smallData(), model: smallModel() };
    let census = null;
    for (let round = 0; round < 3; round++) {
      for (let step = 0; step < 4; step++) {
        await job.model.trainOnBatch(job.xs, job.ys);
        await leaks[name](job);
      }
      census = profiler.census();
    }
    expect(census.growth).toHaveLength(1);
    expect(census.growth[0].sites).toEqual([{ ...at(name), count: census.growth[0].count }]);
  });

  test("is traced inside a loop that itself runs in a tidy", () => {
    using profiler = start();
    const growth = tf.tidy(() => {
      const censuses = [0, 1, 2].map(() => {
        tf.ones([3]).neg(); // @in tidy
        return profiler.census();
      });
      return censuses[2].growth;
    });
    expect(growth[0].sites).toEqual([{ ...at("in tidy"), count: 2 }]);
  });

  test("with full capture is one site with all its tensors, in the first census", () => {
    using profiler = start({ leakSites: "full" });
    for (let i = 0; i < 10; i++) tf.zeros([256]); // @full
    const group = profiler.census().groups.find(({ shape }) => shape[0] === 256);
    expect(group).toMatchObject({ count: 10, bytes: 10_240, sites: [{ ...at("full"), count: 10 }] });
  });

  test.each([
    [false, false],
    [true, true],
  ])("with leakSites %s takes a stack: %s", (leakSites, expected) => {
    using profiler = start({ leakSites });
    using spy = vi.spyOn(Error, "captureStackTrace");
    for (let i = 0; i < 10; i++) {
      profiler.measure("step", () => tf.zeros([256]));
      profiler.census();
    }
    expect(spy.mock.calls.length > 0).toBe(expected);
  });
});

describeTf("growth across epochs", () => {
  const fits = {
    fit: (model, { xs, ys }, args) => model.fit(xs, ys, { batchSize: 4, ...args }),
    fitDataset: (model, _, args) => {
      const rows = Array.from({ length: 8 }, (_, i) => ({ xs: [i, 1, 0, 1], ys: [0, 1, 0] }));
      return model.fitDataset(tf.data.array(rows).batch(4), args);
    },
  };

  test.each(["fit", "fitDataset"].flatMap((fit) => [true, false].map((keeps) => [fit, keeps])))(
    "of %s, with a callback that keeps a scalar (%s), is one a time or none",
    async (fit, keeps) => {
      using profiler = start();
      const growths = [];
      const onEpochEnd = () => {
        if (keeps) tf.keep(tf.scalar(0)); // @epoch
        growths.push(profiler.census().growth);
      };
      await fits[fit](smallModel(), smallData(), { epochs: 20, verbose: 0, callbacks: { onEpochEnd } });
      const expected = keeps ? [expect.objectContaining({ count: 1, sites: [{ ...at("epoch"), count: 1 }] })] : [];
      expect(growths.slice(2)).toEqual(Array(18).fill(expected));
    },
  );
});

describeTf("repeats of a section", () => {
  test("show 200 clean steps with Adam as one-time growth, and no leak", async () => {
    using profiler = start();
    const [model, { xs, ys }] = [smallModel(), smallData()];
    for (let i = 0; i < 200; i++) await profiler.measure("step", () => model.trainOnBatch(xs, ys));
    expect(profiler.leaks()).toEqual([]);
    // Adam keeps two moments of each of the 51 weights.
    expect(profiler.growth()).toMatchObject([{ path: "step", trend: "oneTime", grownBytes: 2 * 51 * 4 }]);
  });

  test("name a steady leak, its rate and its line, with no census, and not the clean section beside it", async () => {
    const profiler = start();
    const [model, { xs, ys }] = [smallModel(), smallData()];
    for (let i = 0; i < 200; i++) {
      await profiler.measure("train", () => model.trainOnBatch(xs, ys));
      using _ = profiler.section("check");
      model.predict(xs); // @steady
    }
    profiler.stop();
    const [leak, ...others] = profiler.leaks();
    expect(others).toEqual([]);
    expect(leak).toMatchObject({
      path: "check",
      bytesPerStep: 8 * 3 * 4,
      tensorsPerStep: 1,
      stepsLeft: { value: null },
    });
    expect(leak.sites[0]).toMatchObject(at("steady"));
  });

  describe.each([true, "full"])("with leakSites %s", (leakSites) => {
    test.each(["before", "after"])("give no bytes to views of data that was made %s the profiler", (when) => {
      const makeData = () => tf.buffer([1000, 256]).toTensor();
      const older = when === "before" ? makeData() : null;
      using profiler = start({ leakSites });
      const data = older ?? makeData();
      for (let i = 0; i < 200; i++) {
        using _ = profiler.section("step");
        const row = data.slice(i, 1);
        row.sum(-1); // @beside views
      }
      const [{ bytesPerStep, sites }] = profiler.leaks();
      expect(bytesPerStep).toBe(4);
      expect(sites[0]).toMatchObject(at("beside views"));
      expect(sites.reduce((sum, { leftBytes }) => sum + leftBytes, 0)).toBeLessThanOrEqual(200 * 4);
    });

    test("count a leaked buffer once, however many leaked views it has", () => {
      using profiler = start({ leakSites });
      for (let i = 0; i < 200; i++) {
        using _ = profiler.section("step");
        tf.tidy(() => tf.buffer([4, 256]).toTensor().unstack());
      }
      const [{ bytesPerStep, sites }] = profiler.leaks();
      expect(bytesPerStep).toBe(4096);
      expect(sites[0].leftBytes).toBeGreaterThan(100 * 4096);
      expect(sites[0].leftBytes).toBeLessThan(250 * 4096);
    });
  });
});

describeTf("assertNoLeaks", () => {
  test("passes clean code, and names the line of a leak, sync or async", async () => {
    expect(assertNoLeaks(() => tf.tidy(() => void tf.ones([2]).neg()))).toBeUndefined();
    const leak = () => tf.ones([2, 5]); // @assert
    const message = `1 tensor leaked:\n  +1 float32 [2,5], +40 B\n      1 from ${at("assert").file}:${at("assert").line}`;
    expect(() => assertNoLeaks(leak)).toThrow(message);
    await expect(assertNoLeaks(() => Promise.resolve().then(leak))).rejects.toThrow(message);
  });

  test("allows for optimizer state after a warm-up", async () => {
    const { xs, ys } = smallData();
    const step = (model) => () => model.trainOnBatch(xs, ys);
    await expect(assertNoLeaks(step(smallModel()))).rejects.toThrow("warmup: 1");
    await expect(assertNoLeaks(step(smallModel()), { warmup: 1 })).resolves.toBeUndefined();
  });

  test("passes on the body's own error, and restores the engine", async () => {
    await expect(assertNoLeaks(() => Promise.reject(new Error("mine")))).rejects.toThrow("mine");
    expect(engineIsWrapped()).toBe(false);
  });
});
