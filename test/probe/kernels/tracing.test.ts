import { existsSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { root, toolsDir } from "../../../scripts/steps.mjs";
import { cudaJobFile, cuptiDouble, cuptiFolders, hasCuptiDouble, nvtxReceiver } from "../../doubles/build.mjs";
import { cli } from "../../support/cli.js";
import { projectOf, runIn, runJob } from "../../support/job.js";
import { inProcess, onDouble, runNode, runProgram, scenarioArgs } from "../../support/process.js";
import { describeWith } from "../../support/tools.js";
import { cuptiEnv, onCupti } from "./support.js";

const byPath = ({ sections }, key) => Object.fromEntries(sections.map((row) => [row.path, row[key].value]));
const CUPTI = `const cupti = require(${JSON.stringify(cudaJobFile)}).command;`;

async function traceOneKernel({ GpuProfiler, logger, logs, cupti, input }) {
  const profiler = new GpuProfiler({ kernels: true, logger });
  if (input) cupti(input);
  profiler.measure("step", () => input && cupti("run 1000"));
  return { ...(await profiler.kernels()), logs };
}

describeWith("cupti.h", hasCuptiDouble, "kernel tracing", () => {
  test.each([12, 13])("declares what the headers of CUPTI %i do", async (version) => {
    const flags = [
      "-std=c++17",
      "-fsyntax-only",
      "-Inative",
      "-isystem",
      join(cuptiFolders[version], "targets/x86_64-linux/include"),
    ];
    expect(await runProgram("c++", [...flags, "test/native/cupti_abi_check.cc"])).toMatchObject({ code: 0 });
  });

  test("gives work to the section that launched it, never waits at an edge, and demangles names", async () => {
    const { profile, waits, text } = await onCupti(async ({ GpuProfiler, cupti, gpu, loadTf, toTable }) => {
      loadTf().backend().isUsingGpuDevice = true;
      gpu("set 0 context 1");
      const profiler = new GpuProfiler({ kernels: true });
      profiler.measure("step", () => {
        cupti("run 300000000 _ZN3ops4gemmIfEEvPT_i");
        profiler.measure("inner", () => cupti("run 100000000"));
      });
      cupti("run 5000000");
      const waits = gpu("calls cuCtxSynchronize");
      const profile = await profiler.kernels();
      return { profile, waits, text: toTable(profile) };
    });
    expect(waits).toBe(0);
    expect(byPath(profile, "busySeconds")).toEqual({ step: 0.4, "step/inner": 0.1, null: 0.005 });
    expect(profile.kernels).toMatchObject([
      { name: "void ops::gemm<float>(float*, int)", calls: 1, share: expect.closeTo(0.3 / 0.405, 9) },
      { name: "kernel(float*, int)", calls: 2, meanSeconds: expect.closeTo(0.0525, 9) },
    ]);
    expect(text).toMatch(/^step\/inner +100 ms[\s\S]*^ops::gemm +1 +300 ms/m);
  });

  test("busy time is the union that a naive count of nanoseconds gives", async () => {
    const operation = fc.record({
      section: fc.nat(2),
      start: fc.nat(200),
      length: fc.nat(40),
      kind: fc.constantFrom("kernel", "PtoP", "memset"),
    });
    const cases = fc.sample(fc.array(operation, { maxLength: 25 }), { seed: 16, numRuns: 60 });
    const found = await onCupti(
      async ({ GpuProfiler, cupti, input }) => {
        const all = [];
        let id = 2 ** 32 - 300;
        cupti("shuffle 5");
        for (const operations of input) {
          const profiler = new GpuProfiler({ kernels: true });
          const outer = profiler.section("outer");
          for (const { section, start, length, kind } of operations) {
            const script = `launch ${++id} cuGraphLaunch\nrecord ${kind} ${id} ${1000 + start} ${length} ${id % 3} 8`;
            profiler.measure(`s${section}`, () => cupti(script));
          }
          outer.end();
          profiler.stop();
          all.push(await profiler.kernels());
        }
        return all;
      },
      { input: cases },
    );
    const union = (list) =>
      new Set(list.flatMap(({ start, length }) => Array.from({ length }, (_, at) => start + at))).size / 1e9;
    cases.forEach((operations, index) => {
      const inner = operations.map(({ section }) => [
        `outer/s${section}`,
        union(operations.filter((each) => each.section === section)),
      ]);
      expect(byPath(found[index], "busySeconds")).toEqual({
        outer: union(operations),
        null: 0,
        ...Object.fromEntries(inner),
      });
    });
  });

  test("notices ids out of order, and a call that it did not see", async () => {
    const profile = await onCupti(async ({ GpuProfiler, cupti }) => {
      const profiler = new GpuProfiler({ kernels: true });
      const work = (id, call) => cupti(`launch ${id} ${call}\nrecord kernel ${id} ${1000 * id} 10 7 0`);
      profiler.measure("a", () => [
        work(10, "cuLaunchKernel"),
        work(20, "cuLaunchKernel"),
        work(25, "cuCtxSynchronize"),
      ]);
      profiler.measure("b", () => [work(30, "cuLaunchKernel"), work(15, "cuLaunchKernel")]);
      return profiler.kernels();
    });
    expect(profile.records).toMatchObject({ misordered: 1, unattributed: 1 });
    expect(profile.sections[1].busySeconds).toMatchObject({
      quality: "estimated",
      reason: expect.stringContaining("out of order"),
    });
  });

  test("launches with no records are unavailable, never zero", async () => {
    const { sections, error } = await onCupti(traceOneKernel, { input: "steal" });
    for (const key of ["busySeconds", "idleSeconds", "kernelCount"])
      expect(sections[0][key]).toMatchObject({ value: null });
    expect(error).toContain("Another profiler");
  });

  test.each([
    ["fail cuptiSubscribe 39", /Another profiler, such as Nsight/],
    ["fail cuptiActivityEnable 2", /too old for the card/],
    ["crash cuptiSubscribe", /crashed with SIG/],
  ])("with `%s` the job goes on, and is told why", async (setup, reason) => {
    const { error, total, logs } = await onCupti(traceOneKernel, { setup });
    expect(error).toMatch(reason);
    expect(total.busySeconds).toEqual({ value: null, quality: "unavailable", reason: error });
    expect(logs).toEqual([expect.stringMatching(reason)]);
  });

  test("a flush that never returns holds up neither the result nor the exit", async () => {
    const { error } = await onCupti(traceOneKernel, { input: "hang cuptiActivityFlushAll" });
    expect(error).toContain("did not hand over");
    const job = `${CUPTI} cupti("hang cuptiActivityFlushAll\\nrun 1000"); console.log(cupti("fork"));`;
    const ended = await runIn(projectOf({ "job.cjs": job }), undefined, { flags: ["--kernels"], env: cuptiEnv() });
    expect(ended).toMatchObject({ code: 0, stdout: "0\n", stderr: expect.stringContaining("did not hand over") });
  });

  test("prefers the copy that is loaded, and is switched off with its last profiler", async () => {
    const body = async ({ GpuProfiler, cupti, until }) => {
      cupti("");
      const profiler = new GpuProfiler({ kernels: true });
      cupti("run 1000");
      profiler.stop();
      until(() => cupti("calls cuptiActivityDisable") === 5);
      return profiler.kernels();
    };
    const { total } = await inProcess(body, { env: { ...cuptiEnv(), TENSORGLASS_CUPTI: "/nowhere/libcupti.so" } });
    expect(total.busySeconds.value).toBe(1e-6);
  });

  test("under `run --kernels`, traces a process with no tfjs", async () => {
    const folder = projectOf({ "job.cjs": `${CUPTI} cupti("run 2000000 _Z4relu4Tile");` });
    const { job, stderr } = await runIn(folder, undefined, { flags: ["--kernels"], env: cuptiEnv() });
    expect(job.kernels.kernels).toMatchObject([{ name: "relu(Tile)", seconds: 0.002 }]);
    expect(stderr).toMatch(/^GPU kernel +Calls.*\n.*\nrelu +1 +2.00 ms/m);
  });

  test("a job that is killed has no kernel figure that is called measured", async () => {
    const folder = projectOf({
      "job.cjs": `${CUPTI} setTimeout(() => [cupti("run 1000"), process.kill(process.pid, "SIGKILL")], 1500);`,
    });
    const { job } = await runIn(folder, undefined, { flags: ["--kernels"], env: cuptiEnv() });
    expect(job.kernels.total.kernelCount).toMatchObject({ value: null, reason: expect.stringContaining("cut short") });
  });

  test("`run --kernels` says so where no process could be traced, and at once where CUPTI is missing", async () => {
    const idle = await runIn(projectOf({ "job.cjs": "" }), undefined, { flags: ["--kernels"], env: cuptiEnv() });
    expect(idle.report.warnings).toEqual([expect.stringMatching(/^No kernels were traced/)]);
    const env = { TENSORGLASS_CUPTI: "/nowhere/libcupti.so" };
    const { stderr } = await runJob('console.error("the job ends");', { flags: ["--kernels"], env });
    expect(stderr).toMatch(/kernels are not traced. \S+ It does not load: cannot open.*\nthe job ends/);
  });

  test("dataWait cites the idle time, and more work for each launch ends launchBound", async () => {
    const loop = (
      launches,
      nanoseconds,
      wait,
    ) => `${CUPTI} const { GpuProfiler } = require(${JSON.stringify(join(root, "dist/index.js"))});
      const profiler = new GpuProfiler(); (async () => { for (let i = 0; i < 12; i++) {
        await profiler.measure("data", () => sleep(${wait}));
        profiler.measure("step", () => { for (let k = 0; k < ${launches}; k++) { cupti("run ${nanoseconds}");
          for (const end = performance.now() + 0.3; performance.now() < end; ); } }); } })();`;
    const run = (...settings) => runJob(loop(...settings), { flags: ["--kernels", "--no-stacks"], env: cuptiEnv() });
    const starved = await run(1, 1000, 100);
    const data = starved.job.kernels.sections.find(({ path }) => path === "data");
    expect(data.idleSeconds.value / starved.sections.data.totalSeconds.value).toBeCloseTo(1, 1);
    expect(starved.report.findings.find(({ kind }) => kind === "dataWait").evidence).toMatch(
      /GPU was idle for [\d.]+ s of "data"/,
    );
    expect((await run(300, 20_000, 0)).kinds).toContain("launchBound");
    expect((await run(300, 400_000, 0)).kinds).not.toContain("launchBound");
  });

  test("the op table and efficiency use the device's time", async () => {
    const { ops, table, ofTotals, ofOne } = await onCupti(
      async ({ GpuProfiler, block, toTable, profileOps, efficiency, cupti, loadTf }) => {
        const tf = loadTf();
        for (const [name, nanoseconds] of Object.entries({ Neg: 7e6, Exp: 2e6 })) {
          const kernel = tf.getKernel(name, "cpu");
          const { kernelFunc } = kernel;
          kernel.kernelFunc = (args) => [cupti(`run ${nanoseconds}`), kernelFunc(args)][1];
        }
        const profiler = new GpuProfiler({ kernels: true });
        const abs = tf.getKernel("Abs", "cpu");
        const { kernelFunc } = abs;
        abs.kernelFunc = (args) => [block(200), kernelFunc(args)][1];
        const ops = profileOps(() => tf.ones([2]).neg().exp().neg().abs());
        const section = profiler.section("step");
        cupti("run 500000000");
        return {
          ops,
          table: toTable(ops),
          ofOne: efficiency(1e9, section.end()),
          ofTotals: efficiency(1e9, profiler.sections()[0]),
        };
      },
    );
    expect(ops).toMatchObject({ timing: "device", timingReason: null });
    expect(
      ops.byKernel
        .filter(({ kernel }) => kernel !== "Abs")
        .slice(0, 2)
        .map(({ kernel, seconds }) => [kernel, seconds])
        .sort(),
    ).toEqual([
      ["Exp", 0.002],
      ["Neg", 0.014],
    ]);
    // An op that is slow only on the host is not in the remainder.
    const slow = ops.byKernel.find(({ kernel }) => kernel === "Abs");
    expect(slow).toMatchObject({ deviceSeconds: 0, hostSeconds: expect.toSatisfy((seconds) => seconds >= 0.2) });
    expect(ops.remainderSeconds).toBeLessThanOrEqual(ops.wallSeconds - 0.2);
    expect(table).toMatch(/Host time +Device time.*\n.*\nAbs /);
    for (const each of [ofOne, ofTotals])
      expect(each).toMatchObject({ timing: "device", flopsPerSecond: { value: 2e9, quality: "measured" } });
  });

  test.each([
    [cuptiDouble, true, /libcupti.so.13 starts$/],
    ["/nowhere/libcupti.so", false, /does not load: .*No such file/],
  ])("doctor, given %s", async (library, ok, detail) => {
    const { stdout } = await cli(["doctor", "--json"], { env: { ...cuptiEnv(), TENSORGLASS_CUPTI: library } });
    expect(JSON.parse(stdout).checks).toContainEqual({
      name: "Kernel tracing",
      ok,
      detail: expect.stringMatching(detail),
    });
  });

  test("sections reach an NVTX tool, also where they overlap", async () => {
    const body = ({ GpuProfiler, logger }) => {
      const profiler = new GpuProfiler({ nvtx: true, logger });
      const [a, b] = [profiler.section("a"), profiler.section("ü")];
      for (const section of [a, b]) section.end();
      new GpuProfiler({ logger }).measure("not asked for", () => {});
    };
    const { stdout } = await runNode(scenarioArgs(body), { env: { NVTX_INJECTION64_PATH: nvtxReceiver } });
    const [first, second] = [2n ** 60n + 1n, 2n ** 60n + 2n];
    expect(stdout).toBe(`start ${first} a\nstart ${second} ü\nend ${first}\nend ${second}\n`);
    expect(await runNode(scenarioArgs(body))).toMatchObject({ code: 0, stdout: "" });
  });
});

const crashing = join(toolsDir, "cupti-crashing");
const hasDriver = existsSync("/proc/driver/nvidia");

describeWith("NVIDIA's libcupti", existsSync(crashing), "with no driver, the real", () => {
  test.skipIf(hasDriver).each([
    ["CUPTI 12", cuptiFolders[12], /could not start: there is no NVIDIA driver/],
    ["CUPTI 13", cuptiFolders[13], /as it does where there is no NVIDIA driver/],
    ["CUPTI 13.2.23", crashing, /crashed with SIGSEGV/],
  ])("%s leaves the job to run, and gives its reason", async (_, folder, reason) => {
    const env = { LD_LIBRARY_PATH: join(folder, "lib") };
    const { code, stdout, report } = await runJob('console.log("done");', { flags: ["--kernels"], env });
    expect([code, stdout]).toEqual([0, "done\n"]);
    expect(report.warnings).toEqual([expect.stringMatching(reason)]);
  });
});

test.each([
  ["Hopper", "set 0 smActivity 31; set 0 tensorActivity 12; set 0 dramActivity -1", [31, 12, null]],
  ["an older card", "", [null, null, null]],
])("the activity of the SMs, the tensor cores and DRAM on %s", async (_, setup, percents) => {
  const { gpu } = await onDouble(setup, ({ GpuProfiler, block }) => {
    const profiler = new GpuProfiler();
    block(1500);
    return profiler.stop();
  });
  const figures = [gpu.smActivityMeanPercent, gpu.tensorActivityMeanPercent, gpu.dramActivityMeanPercent];
  expect(figures.map(({ value }) => value)).toEqual(percents);
  expect(figures[2].reason).toMatch(setup ? /does not report it/ : /from Hopper on/);
});
