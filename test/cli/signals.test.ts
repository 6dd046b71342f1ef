import { existsSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { findProgram } from "../../scripts/steps.mjs";
import { cliFile, reportOf } from "../support/cli.js";
import { eventually, installedCopy, startLeader, stateOf } from "../support/launch.js";
import { runProgram } from "../support/process.js";
import { describeWith, python } from "../support/tools.js";

const { SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGWINCH } = constants.signals;
const [SIGRTMIN, SIGRTMAX] = [34, 64];
// The C library keeps 32 and 33. SIGRTMAX is the tests' marker, and SIGCONT cancels a stop that is still waiting.
const CATCHABLE = Array.from({ length: 63 }, (_, index) => index + 1).filter(
  (number) => ![SIGKILL, SIGSTOP, SIGCONT, 32, 33].includes(number),
);

/** Prints each signal that it gets. With the argument `stoppable`, Ctrl-Z stops it. */
const LISTENER = `
import os, signal, sys
heard = signal.valid_signals() - ({signal.SIGTSTP} if "stoppable" in sys.argv else set())
signal.pthread_sigmask(signal.SIG_BLOCK, heard)
if "leaving" in sys.argv: os.setsid()
print("pids", os.getpid(), os.getppid(), end=".\\n", flush=True)
while True: print("got", signal.sigwait(heard) + 0, end=".\\n", flush=True)`;

/** Signals are passed on in order, so once a marker has come through, a second copy of an earlier one would have too. */
function hearing({ output }, commandPid) {
  let taken = 0;
  const unread = () => [...output.stdout.matchAll(/got (\d+)\./g)].map(([, number]) => Number(number)).slice(taken);
  return async () => {
    process.kill(commandPid, SIGRTMAX);
    await eventually(() => expect(unread()).toContain(SIGRTMAX));
    const numbers = unread();
    taken += numbers.length;
    return numbers.filter((number) => number !== SIGRTMAX).sort((a, b) => a - b);
  };
}

async function listen(entry = [cliFile], ...args) {
  const [program, ...before] = entry;
  const run = startLeader(program, [...before, "run", "--out", "r", "--", python, "-c", LISTENER, ...args]);
  const [job, watcher] = (await run.printed(/pids (\d+) (\d+)\./)).slice(1).map(Number);
  const { pid } = run.child;
  return { ...run, pid, job, watcher, heard: hearing(run, pid) };
}

describeWith("python", python, "a signal arrives once", () => {
  test.each([
    ["the command", ({ pid }) => [pid]],
    ["the group", ({ pid }) => [-pid]],
    ["each process, from the top", ({ pid, watcher, job }) => [pid, watcher, job]],
    ["each process, from the bottom", ({ pid, watcher, job }) => [job, watcher, pid]],
  ])("when it is sent to %s, whichever it is", async (_, targetsOf) => {
    const run = await listen();
    for (const numbers of [CATCHABLE, [SIGCONT]]) {
      for (const number of numbers) for (const target of targetsOf(run)) process.kill(target, number);
      expect(await run.heard()).toEqual(numbers);
    }
    expect(run.output.stderr).toBe("");
  });

  test("when the command is started by Node, which opens no inspector", async () => {
    const run = await listen([process.execPath, cliFile]);
    for (const target of [run.pid, -run.pid]) {
      process.kill(target, SIGUSR1);
      expect(await run.heard()).toEqual([SIGUSR1]);
    }
    expect(run.output.stderr).toBe("");
  });

  test("when `timeout` sends it to the command and then to the group", async () => {
    const run = startLeader("timeout", ["600", cliFile, "run", "--", python, "-c", LISTENER]);
    const [, watcher] = await run.printed(/pids \d+ (\d+)\./);
    const relay = Number(readFileSync(`/proc/${watcher}/status`, "utf8").match(/PPid:\s(\d+)/)[1]);
    run.child.kill("SIGALRM");
    await run.printed(new RegExp(`got ${SIGCONT}\\.`));
    expect(await hearing(run, relay)()).toEqual([SIGTERM, SIGCONT]);
  });

  test("when one to the command follows one to the group", async () => {
    const run = await listen();
    for (const target of [-run.pid, run.pid, -run.pid, run.pid]) {
      process.kill(target, SIGTERM);
      expect(await run.heard()).toEqual([SIGTERM]);
    }
  });

  test("when real-time signals queue up", async () => {
    const run = await listen();
    for (let i = 0; i < 30; i++) process.kill(i % 3 ? run.pid : -run.pid, SIGRTMIN);
    expect(await run.heard()).toEqual(Array(30).fill(SIGRTMIN));
  });

  test("when the watcher is slow to run", async () => {
    const run = await listen();
    process.kill(run.watcher, SIGSTOP);
    await eventually(() => expect(stateOf(run.watcher)).toBe("T"));
    process.kill(-run.pid, SIGTERM);
    expect(await run.heard()).toEqual([SIGTERM]);
  });

  test("when the job has left the group", async () => {
    const run = await listen([cliFile], "leaving");
    process.kill(-run.pid, SIGTERM);
    expect(await run.heard()).toEqual([SIGTERM]);
    process.kill(run.job, SIGKILL);
    await run.done;
  });

  test("when the watcher has been killed, and the exit status is still the job's", async () => {
    const run = await listen();
    process.kill(run.watcher, SIGKILL);
    await eventually(() => expect(run.output.stderr).toMatch(/^tensorglass: the watcher has died.*\n$/));
    expect(await run.heard()).toEqual([]);
    process.kill(-run.pid, SIGTERM);
    process.kill(run.pid, SIGHUP);
    expect(await run.heard()).toEqual([SIGHUP, SIGTERM]);
    process.kill(run.job, SIGKILL);
    expect(await run.done).toMatchObject({ signal: "SIGKILL" });
  });

  describeWith("script", findProgram("script"), "from a terminal", () => {
    test("for Ctrl-C, Ctrl-\\, a resize, and Ctrl-Z with fg", async () => {
      const env = { TG: cliFile, PYTHON: python, LISTENER, SHELL: "/bin/sh", HISTFILE: "/dev/null" };
      const terminal = startLeader("script", ["-qec", "exec bash --norc -i", "/dev/null"], env);
      const type = (keys) => terminal.child.stdin.write(keys);
      type('"$TG" run -- "$PYTHON" -c "$LISTENER" stoppable\n');
      const [job, watcher] = (await terminal.printed(/pids (\d+) (\d+)\./)).slice(1).map(Number);
      const relay = Number(readFileSync(`/proc/${watcher}/status`, "utf8").match(/PPid:\s(\d+)/)[1]);
      const heard = hearing(terminal, relay);
      const expectOnce = async (number) => {
        await terminal.printed(new RegExp(`got ${number}\\.`));
        expect(await heard()).toEqual([number]);
      };
      try {
        type("\x03");
        await expectOnce(SIGINT);
        type("\x1c");
        await expectOnce(SIGQUIT);
        await runProgram("stty", ["-F", readlinkSync(`/proc/${job}/fd/0`), "columns", "91"]);
        await expectOnce(SIGWINCH);
        type("\x1a");
        await terminal.printed(/Stopped/);
        type('echo "status $?."\n');
        await terminal.printed(new RegExp(`status ${128 + SIGTSTP}\\.`));
        expect(stateOf(job)).toBe("T");
        type("fg\n");
        await expectOnce(SIGCONT);
      } finally {
        process.kill(job, SIGKILL);
        type("exit\n");
      }
      await terminal.printed(/killed by SIGKILL/);
    });
  });
});

test("SIGUSR1 that comes while the command loads is the job's, and opens no inspector", async () => {
  const copy = installedCopy("build");
  const main = join(copy, "dist/main.js");
  const pause = 'import fs from "node:fs"; fs.writeSync(1, "loading"); fs.readSync(0, Buffer.alloc(1));';
  writeFileSync(main, pause + readFileSync(main, "utf8"));
  const run = startLeader(join(copy, "dist/cli.js"), ["run", "--", "sleep", "30"]);
  await run.printed(/loading/);
  run.child.kill("SIGUSR1");
  run.child.stdin.write("\n");
  const { signal, stderr } = await run.done;
  expect([signal, stderr]).toEqual(["SIGUSR1", expect.stringMatching(/^\nsleep 30: killed by SIGUSR1/)]);
});

describe("the command stands in for the job", () => {
  async function sleeping() {
    const run = startLeader(cliFile, ["run", "--out", "r", "--", "sh", "-c", 'echo "$$."; exec sleep 600']);
    return { ...run, pid: run.child.pid, job: Number((await run.printed(/(\d+)\./))[1]) };
  }

  test("it stops and continues with it, whichever of them is signalled", async () => {
    const { pid, job } = await sleeping();
    for (const [stopped, continued] of [
      [job, job],
      [job, pid],
      [-pid, pid],
      [-pid, -pid],
    ]) {
      process.kill(stopped, SIGSTOP);
      await eventually(() => expect([pid, job].map(stateOf)).toEqual(["T", "T"]));
      process.kill(continued, SIGCONT);
      await eventually(() => expect([pid, job].map(stateOf)).toEqual(["S", "S"]));
    }
  });

  test("SIGKILL to it ends the job, and the report is still written", async () => {
    const { cwd, pid, job, done } = await sleeping();
    process.kill(pid, SIGKILL);
    expect((await done).stderr).toContain("killed by SIGKILL");
    expect(stateOf(job)).toBe(null);
    expect(existsSync(join(cwd, "r/report.html"))).toBe(true);
  });

  test("a signal that ends the whole group leaves a report", async () => {
    const { cwd, pid, done } = await sleeping();
    process.kill(-pid, SIGTERM);
    expect(await done).toMatchObject({ signal: "SIGTERM", stderr: expect.stringContaining("Report: ") });
    expect((await reportOf(join(cwd, "r"))).exit).toEqual({ code: null, signal: "SIGTERM" });
  });
});

const checkpoints = Number(process.env.TEST_CHECKPOINTS ?? 3);

test(`one signal to the group, ${checkpoints} times, gives as many checkpoints`, {
  timeout: checkpoints * 40_000,
}, async () => {
  // The handler is gone after the first signal, so a second one kills the job while it saves.
  const job = `process.once(process.argv[1], () => setTimeout(() => { console.log("saved"); process.exit(); }, 300));
    setInterval(() => {}, 1000); console.log("ready");`;
  let saved = 0;
  for (let i = 0; i < checkpoints; i++) {
    const signal = ["SIGTERM", "SIGHUP", "SIGUSR2"][i % 3];
    const run = startLeader(cliFile, ["run", "--", process.execPath, "-e", job, signal]);
    await run.printed(/ready/);
    process.kill(-run.child.pid, signal);
    const { code, stdout } = await run.done;
    if (code === 0 && stdout.includes("saved")) saved++;
  }
  expect(saved).toBe(checkpoints);
});
