import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { generateRun } from "../../scripts/generate-run.mjs";
import { findProgram } from "../../scripts/steps.mjs";
import { doubleEnv } from "../doubles/build.mjs";
import { cli, cliFile, copyOfFixture, HOSTILE_NAMES, reportOf } from "../support/cli.js";
import { runProgram, scenarioArgs, scratchDir, start } from "../support/process.js";
import { describeWith, python } from "../support/tools.js";

describe("usage", () => {
  test.each(["run", "report", "watch", "compare", "export", "doctor"])("%s has help with examples", async (command) => {
    expect(await cli([command, "--help"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`Examples:\n  tensorglass ${command}`),
    });
  });

  test.each([
    [["repot"], /Did you mean report/],
    [["run"], /missing required argument/],
    [["run", "--interval", "0", "--", "true"], /from 1 to 60000/],
    [["export", ".", "--format", "xml"], /perfetto, csv, json/],
    [["report", "no-such-run"], /^tensorglass: There is no run at no-such-run/],
    [["run", "--out", "package.json", "--", "true"], /^tensorglass: the run cannot be recorded in package.json/],
  ])("%j exits with 2", async (args, message) => {
    expect(await cli(args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(message) });
  });
});

describe("run", () => {
  const run = (out, ...command) => ["run", "--out", out, "--", ...command];

  test("passes on the standard streams, the arguments and the exit code, and reports on standard error", async () => {
    const cwd = scratchDir();
    const { code, stdout, stderr } = await cli(
      ["run", "--", "sh", "-c", 'cat; echo "$1"; echo oops >&2; exit 7', "sh", "--help"],
      { cwd, input: "in\n" },
    );
    expect([code, stdout]).toEqual([7, "in\n--help\n"]);
    expect(stderr).toMatch(/^oops\n.*failed with exit code 7/s);
    const page = stderr.match(/^Report: (.*)$/m)[1];
    expect(page).toBe(join(cwd, "runs", readdirSync(join(cwd, "runs"))[0], "report.html"));
    expect(existsSync(page)).toBe(true);
  });

  test.each([
    ["a signal that the command handles", "trap 'exit 9' TERM;", { code: 9 }],
    ["a signal that ends the command", "", { signal: "SIGTERM", stderr: expect.stringContaining("killed by SIGTERM") }],
  ])("passes on %s", async (_, trap, ending) => {
    const { child, output, done } = start(process.execPath, [
      cliFile,
      ...run(scratchDir(), "sh", "-c", `${trap} echo up; while :; do sleep 0.05; done`),
    ]);
    await vi.waitFor(() => expect(output.stdout).toBe("up\n"), 60_000);
    child.kill("SIGTERM");
    expect(await done).toMatchObject(ending);
  });

  test("exits as a shell does for a command that is missing, or that crashes", async () => {
    expect(await cli(run(scratchDir(), "no-such-program"))).toMatchObject({
      code: 127,
      stderr: expect.stringContaining('no command "no-such-program"'),
    });
    expect((await cli(run(scratchDir(), "./README.md"))).code).toBe(126);
    expect((await cli(run(scratchDir(), "sh", "-c", "ulimit -c 0; kill -SEGV $$"))).code).toBe(139);
  });

  test("picks up the child's own sections, also where it records elsewhere", async () => {
    const body = ({ GpuProfiler, logger, input }) => {
      new GpuProfiler({ logger }).measure("plain", () => {});
      new GpuProfiler({ logger, runDir: input }).measure("elsewhere", () => {});
    };
    const [out, own] = [scratchDir(), scratchDir()];
    await cli(run(out, process.execPath, ...scenarioArgs(body, own)));
    const pathsIn = async (folder) =>
      (await reportOf(folder)).processes.map(({ sections }) => sections.map(({ path }) => path));
    expect(await pathsIn(out)).toEqual([[], ["plain", "elsewhere"]]);
    expect(await pathsIn(own)).toEqual([["elsewhere"]]);
  });

  describeWith("python", python, "on Python", () => {
    test("measures the GPU and the process tree, and not itself", async () => {
      const out = scratchDir();
      const job = "import time; held = b'x' * 300 * 2**20; time.sleep(2)";
      await cli(run(out, "sh", "-c", `"$0" -c "${job}"; true`, python), {
        env: doubleEnv("utilization 0 80 -5; power 0 250 -5"),
      });
      const { totals, durationSeconds } = await reportOf(out);
      expect(totals.hostMemoryPeakBytes.value / 2 ** 20).toSatisfy((mib) => mib > 300 && mib < 330);
      expect(totals.utilizationMeanPercent.value).toBeCloseTo(80, 3);
      expect(totals.energyJoules.value / durationSeconds / 250).toBeCloseTo(1, 1);
    });
  });
});

describe("report", () => {
  test("prints no control character from a name", async () => {
    const folder = generateRun(scratchDir(), {
      names: HOSTILE_NAMES,
      header: { command: HOSTILE_NAMES, host: HOSTILE_NAMES[2] },
    });
    for (const args of [["report"], ["report", "--json"], ["compare", folder], ["export", "--format", "perfetto"]]) {
      const { stdout } = await cli([...args, folder]);
      expect(stdout).toContain("</script><img");
      expect(stdout).not.toMatch(/(?!\n)\p{Cc}/u);
    }
  });

  describeWith("script", findProgram("script"), "on a terminal", () => {
    test("uses colour, unless NO_COLOR is set", async () => {
      const args = ["-qec", `"${process.execPath}" "${cliFile}" report "${copyOfFixture()}"`, "/dev/null"];
      const output = async (NO_COLOR) =>
        (await runProgram("script", args, { env: { TERM: "xterm", NO_COLOR } })).stdout;
      expect(await output("")).toContain("\x1b[1;31m1. ");
      expect(await output("1")).not.toContain("\x1b");
    });
  });
});

describe("compare", () => {
  const noisy = (train, seed, more) =>
    generateRun(scratchDir(), { step: (i) => ({ train: train * (1 + 0.3 * Math.sin(i * i * seed)) }), ...more });
  const verdicts = async (...args) => {
    const { stdout, code } = await cli(["compare", "--json", ...args]);
    const changed = JSON.parse(stdout).changes.filter(
      ({ section, verdict }) => verdict !== "same" && section === "step/train",
    );
    return [code, ...changed.map(({ figure, verdict }) => `${figure} ${verdict}`)];
  };

  test("takes noise for noise, even at a threshold of 0", async () => {
    expect(await verdicts(noisy(0.3, 1), noisy(0.3, 2), "--threshold", "0")).toEqual([0]);
  });

  test("fails on a regression past the threshold, and on no other change", async () => {
    const [before, after] = [noisy(0.1, 1), noisy(0.125, 2)];
    expect(await verdicts(before, after, "--threshold", "10")).toEqual([1, "time worse", "energy worse"]);
    expect(await verdicts(before, after, "--threshold", "40%")).toEqual([0, "time worse", "energy worse"]);
    expect(await verdicts(after, before, "--threshold", "10")).toEqual([0, "time better", "energy better"]);
    expect(
      await verdicts(before, noisy(0.1, 1, { sensors: () => ({ allocated: 9 * 2 ** 30 }) }), "--threshold", "10"),
    ).toEqual([1, "allocated worse"]);
  });

  test("names sections that only one run has", async () => {
    const { stdout } = await cli(["compare", noisy(1, 1), noisy(1, 1, { names: ["step", "data", "update"] })]);
    expect(stdout).toContain("Only in A: step/train\nOnly in B: step/update");
  });
});

describe("doctor", () => {
  const gapsOn = async (env, cwd) => {
    const { checks } = JSON.parse(
      (await cli(["doctor", "--json"], { env: { ...env, TENSORGLASS_CUPTI: "/none/libcupti.so" }, cwd })).stdout,
    );
    return Object.fromEntries(checks.filter(({ ok }) => !ok).map(({ name, detail }) => [name.trim(), detail]));
  };

  test("gives each gap with its fix", async () => {
    expect(
      await gapsOn(doubleEnv("fail nvmlDeviceGetUtilizationRates 3; fail nvmlDeviceGetSamples 3", "nvml-only")),
    ).toEqual({
      CUDA: expect.stringContaining("NVIDIA_DRIVER_CAPABILITIES"),
      utilization: expect.stringContaining("does not report it"),
      "SM activity": expect.stringContaining("Hopper"),
      "Kernel tracing": expect.stringMatching(/does not load.*CUDA toolkit/),
      "TensorFlow.js": expect.stringMatching(/backend "cpu".*Install @tensorflow\/tfjs-node-gpu/),
    });
    const withPool = await gapsOn({ ...doubleEnv(), TF_GPU_ALLOCATOR: "cuda_malloc_async" }, scratchDir());
    expect(withPool.Allocator).toContain("aborts");
    expect(await gapsOn(doubleEnv("fail nvmlInit_v2 18"), scratchDir())).toEqual({
      GPU: expect.stringContaining("Reboot"),
      "Kernel tracing": expect.any(String),
      "TensorFlow.js": expect.stringContaining("not installed here"),
    });
  });
});
