// Sections in concurrent code.
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { GpuProfiler } from "tensorglass";
import { describe, expect, test } from "vitest";
import { reportOf } from "../../support/cli.js";
import { silent } from "../../support/logger.js";
import { inProcess, onDouble, scratchDir } from "../../support/process.js";

const countsOf = (sections) => Object.fromEntries(sections.map(({ path, count }) => [path, count]));

const TWO_ROUTES = Object.fromEntries(
  ["embed", "classify"].flatMap((route) => [route, `${route}/decode`, `${route}/infer`].map((path) => [path, 100])),
);

/** Eight clients send 200 requests, to each route by turns. */
function sendAll(request) {
  let sent = 0;
  const client = async () => {
    while (sent < 200) await request(sent++ % 2 ? "embed" : "classify", 1 + ((sent * 7) % 6));
  };
  return Promise.all(Array.from({ length: 8 }, client));
}

describe("a section finds its true parent", () => {
  test("with measure, among requests on two routes", async () => {
    using profiler = new GpuProfiler({ logger: silent });
    await sendAll((route, ms) =>
      profiler.measure(route, async () => {
        await profiler.measure("decode", () => sleep(ms));
        await profiler.measure("infer", () => sleep(2));
      }),
    );
    expect(countsOf(profiler.sections())).toEqual(TWO_ROUTES);
  });

  test("with using, in the handler of a real server whose connections are kept alive", async () => {
    using profiler = new GpuProfiler({ logger: silent });
    const stage = async (name, ms) => {
      using _ = profiler.section(name);
      await sleep(ms);
    };
    const server = createServer(async (request, response) => {
      const [, route, ms] = request.url.split("/");
      using _ = profiler.section(route);
      await stage("decode", Number(ms));
      await stage("infer", 2);
      response.end();
    }).listen(0, "127.0.0.1");
    await once(server, "listening");
    await sendAll(async (route, ms) =>
      (await fetch(`http://127.0.0.1:${server.address().port}/${route}/${ms}`)).text(),
    );
    server.closeAllConnections();
    server.close();
    expect(countsOf(profiler.sections())).toEqual(TWO_ROUTES);
  });

  test("in any tree of tasks that uses measure or names its parents", async () => {
    const { task } = fc.letrec((tie) => ({
      task: fc.record({
        name: fc.constantFrom("a", "b"),
        namesParent: fc.boolean(),
        ms: fc.nat(2),
        children: fc.oneof({ maxDepth: 4 }, fc.constant([]), fc.array(tie("task"), { maxLength: 3 })),
      }),
    }));
    const property = fc.asyncProperty(fc.array(task, { minLength: 1, maxLength: 4 }), async (tasks) => {
      using profiler = new GpuProfiler({ logger: silent });
      const expected = {};
      const isNamed = ({ namesParent, children }) => namesParent && children.length === 0;
      const run = (each, parent, outerPath) => {
        const { name, ms, children } = each;
        const path = outerPath ? `${outerPath}/${name}` : name;
        expected[path] = (expected[path] ?? 0) + 1;
        const body = async (section) => {
          await sleep(ms);
          // A measure that begins after an open section of its caller's is the next test's case.
          const measuredFirst = children.toSorted((a, b) => isNamed(a) - isNamed(b));
          await Promise.all(measuredFirst.map((child) => run(child, section, path)));
        };
        if (!parent || !isNamed(each)) return profiler.measure(name, body);
        const section = parent.section(name);
        return body(section).then(() => section.end());
      };
      await Promise.all(tasks.map((each) => run(each, null, "")));
      expect(countsOf(profiler.sections())).toEqual(expected);
    });
    await fc.assert(property, { seed: 12, numRuns: 300 });
  });

  test.each([
    { first: "measured", paths: ["outer", "outer/named", "outer/named/measured"] },
    { first: "named", paths: ["outer", "outer/named", "outer/measured"] },
  ])("after an open section of its caller's, by their ends: $first ends first", async ({ first, paths }) => {
    using profiler = new GpuProfiler({ logger: silent });
    await profiler.measure("outer", async (outer) => {
      const named = outer.section("named");
      const measured = profiler.measure("measured", () => sleep(0));
      if (first === "measured") await measured;
      named.end();
      await measured;
    });
    expect(profiler.sections().map(({ path }) => path)).toEqual(paths);
  });

  test("among 32,000 open requests", async () => {
    const sections = await inProcess(async ({ GpuProfiler, sleep, logger }) => {
      const profiler = new GpuProfiler({ logger });
      const gate = sleep(50);
      const request = (_, index) =>
        profiler.measure("request", async () => {
          await gate;
          await sleep(index % 50);
          profiler.measure("inner", () => {});
        });
      await Promise.all(Array.from({ length: 32_000 }, request));
      return profiler.sections();
    });
    expect(countsOf(sections)).toEqual({ request: 32_000, "request/inner": 32_000 });
  });
});

test("eight overlapping repeats count their energy and CPU once, live and stored", async () => {
  const runDir = scratchDir();
  const scenario = async ({ GpuProfiler, sleep, input: runDir }) => {
    const profiler = new GpuProfiler({ runDir });
    const request = async (_, index) => {
      await sleep(20 * index);
      await profiler.measure("request", () => sleep(1200));
    };
    await Promise.all(Array.from({ length: 8 }, request));
    return { run: profiler.stop(), live: profiler.sections()[0] };
  };
  const { run, live } = await onDouble("power 0 200 -5", scenario, { input: runDir });
  const [stored] = (await reportOf(runDir)).processes[0].sections;
  for (const { count, totalSeconds, gpu, cpuMeanPercent } of [live, stored]) {
    expect(count).toBe(8);
    expect(totalSeconds.value).toBeGreaterThan(8 * 1.19);
    expect(gpu.energyJoules.value).toBeLessThanOrEqual(run.gpu.energyJoules.value);
    expect(gpu.energyJoules.value).toBeGreaterThan(200 * 1.3);
    expect(gpu.powerMeanWatts.value).toBeCloseTo(200, -1);
    expect(cpuMeanPercent.value).toBeLessThan(run.cpuMeanPercent.value + 5);
  }
});
