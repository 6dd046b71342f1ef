import { fork } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { root } from "../../scripts/steps.mjs";
import { cliFile, reportOf } from "../support/cli.js";
import { inShell, installedCopy, startLeader } from "../support/launch.js";
import { scratchDir } from "../support/process.js";

/** Runs the script with `$RUN` empty and then as the launcher, and expects the same output. Returns it. */
async function sameAsAlone(script, launcher = `${cliFile} run --no-attach --`) {
  const cwd = scratchDir();
  const alone = await inShell(script, { RUN: "env", XDG_CACHE_HOME: cwd }, cwd);
  const watched = await inShell(script, { RUN: launcher, XDG_CACHE_HOME: cwd }, cwd);
  expect([watched.code, watched.stdout]).toEqual([alone.code, alone.stdout]);
  expect(existsSync(join(cwd, "runs"))).toBe(true);
  return watched.stdout;
}

const ENTRIES = [
  ["the shell", `${cliFile} run --`],
  ["Node", `${process.execPath} ${cliFile} run --`],
];

describe("the job inherits", () => {
  test.each(["sh", "bash"])("ignored and blocked signals, and the limit on open files, through %s", async (shell) => {
    const script = `ulimit -Sn 321
      env --default-signal --ignore-signal=HUP,PIPE,RTMIN+1 --block-signal=USR2,INT,RTMAX \
        $RUN grep -hE '^Sig(Ign|Blk)|open files' /proc/self/status /proc/self/limits`;
    expect(await sameAsAlone(script, `${shell} ${cliFile} run --`)).toMatch(
      /SigBlk:\t8000000000000802\nSigIgn:\t000000040.001001\nMax open files +321 /,
    );
  });

  test("nohup, so that it survives a hang-up", async () => {
    const run = startLeader("nohup", [cliFile, "run", "--", "sh", "-c", "echo ready; read line; echo $line"]);
    await run.printed(/ready/);
    process.kill(-run.child.pid, "SIGHUP");
    run.child.stdin.end("survived\n");
    expect(await run.done).toMatchObject({ code: 0, stdout: "ready\nsurvived\n" });
  });

  test.each(ENTRIES)("its descriptors and no others, through %s", async (_, launcher) => {
    const script = `echo low > a; echo high > b; exec 7< <(echo pipe)
      $RUN bash -c 'ls /proc/$$/fd; cat <&3; cat <&200; cat <&7; true' 3<a 10<a 200<b`;
    expect(await sameAsAlone(script, launcher)).toBe("0\n1\n10\n2\n200\n3\n7\nlow\nhigh\npipe\n");
  });

  test("closed standard streams", async () => {
    expect(await sameAsAlone(`$RUN sh -c 'ls /proc/$$/fd; true' <&- 2>&-`)).toBe("1\n");
  });

  test("both ends of a pipe, as make hands them out", async () => {
    const script = `exec 3< <(:); exec 4>/proc/self/fd/3; $RUN sh -c 'echo token >&4; head -1 <&3'`;
    expect(await sameAsAlone(script)).toBe("token\n");
  });

  test.each(ENTRIES)("pipes that block, and leaves them so, through %s", async (_, launcher) => {
    const script = `flags() { "$@" grep -h flags /proc/self/fdinfo/{0,1,2}; }
      mkdir -p runs/a; : > runs/a/launcher-0.jsonl
      : | { flags \${RUN/ run / run --out runs/a }; flags; } 2>&1 | grep ^flags`;
    expect(await sameAsAlone(script, launcher)).toBe("flags:\t00\nflags:\t01\nflags:\t01\n".repeat(2));
  });

  test("the only copy of a pipe, whose reader sees it end while the job runs", async () => {
    const run = startLeader(cliFile, ["run", "--", "sh", "-c", "exec >&-; read line"]);
    await once(run.child.stdout, "end");
    run.child.stdin.end("\n");
    expect((await run.done).code).toBe(0);
  });

  test("every byte of its arguments and variables", async () => {
    const script = `env -i PATH="$PATH" 'BASH_FUNC_f%%=() { :; }' 'a.b-c=1' BYTES=$'\\xff\\n' NODE_OPTIONS=--no-warnings $RUN \
        cat /proc/self/environ /proc/self/cmdline -- '' $'\\xfe' | grep -azvE '^TENSORGLASS_(RUN_DIR|INTERVAL)' | sort -z | cat -v`;
    expect(await sameAsAlone(script)).toSatisfy((text) =>
      ["f%%=", "a.b-c=1", "BYTES=M-^?\n", "M-~"].every((part) => text.includes(part)),
    );
  });

  test("the channel to a parent in Node", async () => {
    const args = ["run", "--no-attach", "--", process.execPath, "-e", "process.send('hello')"];
    const child = fork(cliFile, args, { cwd: scratchDir(), execPath: "sh", execArgv: [], silent: true });
    const closed = once(child, "close");
    expect((await once(child, "message"))[0]).toBe("hello");
    await closed;
  });

  test("NODE_OPTIONS, which acts on no process of ours", async () => {
    const script = `echo 'console.log("preloaded")' > pre.cjs; NODE_OPTIONS='--require ./pre.cjs' $RUN node -e ''`;
    expect(await sameAsAlone(script, ENTRIES[0][1])).toBe("preloaded\n");
  });
});

describe("the exit status is the job's", () => {
  test.each([
    ["standard error is on a full disk", '"$TG" run -- sh -c "exit $1" 2>/dev/full'],
    ["standard error is a broken pipe", 'exec 3> >(:); wait $!; "$TG" run -- sh -c "exit $1" 2>&3'],
    ["the job removes the run", '"$TG" run --out r -- sh -c "rm -r r; exit $1"'],
    ["no file may grow", 'ulimit -f 0; "$TG" run -- sh -c "exit $1"'],
    ["the watcher crashes", 'ulimit -c 0; "$TG" run -- sh -c "kill -KILL \\$PPID; exit $1"'],
  ])("when %s", async (_, script) => {
    expect((await inShell(`for code in 0 7; do (set -- $code; ${script}); echo $?; done`)).stdout).toBe("0\n7\n");
  });

  test.each([
    ["RTMIN", 162],
    ["RTMIN+3", 165],
    ["USR1", 138],
  ])("when SIG%s kills it, and the report says so", async (name, code) => {
    const { cwd, stdout, stderr } = await inShell(`"$TG" run --out r -- bash -c 'kill -${name} $$'; echo $?`);
    expect(stdout).toBe(`${code}\n`);
    expect(stderr).toContain(`killed by SIG${name}\n`);
    expect((await reportOf(join(cwd, "r"))).exit).toEqual({ code: null, signal: `SIG${name}` });
  });

  test("when the watcher cannot start, and the job runs unwatched", async () => {
    const copy = installedCopy("build");
    writeFileSync(join(copy, "dist/watcher.js"), "process.exit(1);");
    expect(await inShell(`${copy}/dist/cli.js run -- sh -c 'cat <&3; exit 7' 3<<<ran`)).toMatchObject({
      code: 7,
      stdout: "ran\n",
      stderr: expect.stringMatching(/^tensorglass: .*nothing is recorded\.\n$/),
    });
  });

  test("where the addon cannot be loaded", async () => {
    const script = `NODE_OPTIONS=--no-warnings ${installedCopy()}/dist/cli.js run --no-attach -- \
      sh -c 'cat <&5; echo $NODE_OPTIONS; exit 7' 5<<<ran`;
    expect(await inShell(script)).toMatchObject({
      code: 7,
      stdout: "ran\n--no-warnings\n",
      stderr: expect.stringMatching(/failed with exit code 7.*^Report: /ms),
    });
  });
});

test("on Windows, installing makes the command a plain Node program", async () => {
  const copy = installedCopy();
  cpSync(join(root, "scripts/preinstall.mjs"), join(copy, "scripts/preinstall.mjs"));
  const installOn = (platform) =>
    `node -e 'Object.defineProperty(process, "platform", { value: "${platform}" }); import("./scripts/preinstall.mjs")'
    head -1 dist/cli.js`;
  const { stdout } = await inShell(
    `${installOn("darwin")}; ${installOn("win32")}; dist/cli.js run -- echo ran`,
    {},
    copy,
  );
  expect(stdout).toBe("#!/usr/bin/env sh\n#!/usr/bin/env node\nran\n");
});

test("jobs that start together get a folder each", async () => {
  const { stdout } = await inShell(
    `for i in 1 2 3 4; do "$TG" run -- true 2>/dev/null & done; wait; ls -d runs/*/*.jsonl`,
  );
  expect(stdout.trim().split("\n")).toHaveLength(4);
});

describe("a preload that cannot load costs one line, and the job runs", () => {
  const linesOfOurs = (stderr) => stderr.match(/^tensorglass: .*/gm);

  test("when the package is moved in mid-run", async () => {
    const copy = installedCopy("build");
    const { code, stdout, stderr } = await inShell(
      `${copy}/dist/cli.js run -- sh -c 'mv ${copy}/dist ${copy}/moved; node -p 6*7 2>&1; mv ${copy}/moved ${copy}/dist'`,
    );
    expect(code).toBe(0);
    expect(stdout).toMatch(/^tensorglass: this process is not profiled: .*probe.cjs.*\n42\n$/);
    expect(stderr).toContain("Report: ");
  });

  const flag = process.allowedNodeEnvironmentFlags.has("--permission") ? "--permission" : "--experimental-permission";
  test.each([
    `"$TG" run -- node ${flag} -p 6*7`,
    `"$TG" run -- sh -c 'node ${flag} -p 6*7'`,
    `NODE_OPTIONS=${flag} "$TG" run -- node -p 6*7`,
    `echo '{"scripts":{"train":"node ${flag} -p 6*7"}}' > package.json; "$TG" run -- npm run --silent train`,
  ])("under the permission model: %s", async (script) => {
    const { code, stdout, stderr } = await inShell(script, { npm_config_update_notifier: "false" });
    expect([code, stdout, linesOfOurs(stderr)]).toEqual([0, "42\n", [expect.stringContaining("not profiled")]]);
  });

  test("but a job's own --permission is not Node's", async () => {
    const { stdout, stderr } = await inShell(`"$TG" run -- sh -c 'echo $NODE_OPTIONS' node train.js --permission`);
    expect([stdout, linesOfOurs(stderr)]).toEqual([expect.stringContaining("--require"), null]);
  });
});

test("a worker that detaches itself is counted, also after it has ended", async () => {
  const cwd = scratchDir();
  writeFileSync(
    join(cwd, "busy.js"),
    `const held = Buffer.alloc(200 * 2 ** 20, 1);
    const seconds = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;
    while (seconds() < 1);
    require("fs").writeFileSync("used", String(seconds() + held[0] - 1));`,
  );
  // The loop ends only once the orphan has been reaped.
  const job = `pid=$(node busy.js >/dev/null & echo $!); while [ -e /proc/$pid ]; do sleep 0.2; done; sleep 0.3`;
  await inShell(`"$TG" run --out r -- sh -c '${job}'`, {}, cwd);
  const { totals, durationSeconds } = await reportOf(join(cwd, "r"));
  const counted = (totals.cpuMeanPercent.value / 100) * durationSeconds;
  expect(counted / Number(readFileSync(join(cwd, "used"), "utf8"))).toSatisfy((ratio) => ratio > 0.85 && ratio < 1.3);
  expect(totals.hostMemoryPeakBytes.value).toBeGreaterThan(200 * 2 ** 20);
});

describe("what is stored and shown", () => {
  async function outputsOf(flags, args) {
    const cwd = scratchDir();
    writeFileSync(join(cwd, "job.cjs"), `new (require(${JSON.stringify(root)}).GpuProfiler)().stop();`);
    const { stderr } = await inShell(`"$TG" run --out r ${flags} -- node job.cjs ${args}`, {}, cwd);
    const files = readdirSync(join(cwd, "r")).sort();
    expect(files).toEqual(["launcher-0.jsonl", "rank-0.jsonl", "report.html"]);
    return [stderr, ...files.map((name) => readFileSync(join(cwd, "r", name), "utf8"))];
  }

  test("has the arguments, and no secret", async () => {
    for (const text of await outputsOf("", `--pwd hunter2 --lr=0.125 '{"api_key":"hunter2"}'`)) {
      expect(text).toContain("--lr=0.125");
      expect(text).not.toContain("hunter2");
    }
  });

  test("has no argument at all under --no-args", async () => {
    for (const text of await outputsOf("--no-args --no-stacks", "-p hunter2"))
      expect(text).not.toMatch(/hunter2|job\.cjs/);
    // A sampled stack names its source file.
    for (const text of await outputsOf("--no-args", "-p hunter2")) expect(text).not.toContain("hunter2");
  });
});
