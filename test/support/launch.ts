import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { root } from "../../scripts/steps.mjs";
import { cliFile } from "./cli.js";
import { runProgram, scratchDir, start } from "./process.js";

export const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 10 });

// The test runner may have inherited some.
const CLOSE_STRAY_DESCRIPTORS = 'for fd in $(ls /proc/$$/fd); do [ "$fd" -gt 2 ] && exec {fd}>&-; done\n';

/** Runs a bash script in an empty folder. `"$TG"` is the command as a package manager links it. */
export async function inShell(script, env = {}, cwd = scratchDir()) {
  const variables = { TG: cliFile, XDG_CACHE_HOME: scratchDir(), ...env };
  return { cwd, ...(await runProgram("bash", ["-c", CLOSE_STRAY_DESCRIPTORS + script], { cwd, env: variables })) };
}

/** Starts a program as the leader of a session, with its input left open. Its group is killed when the test ends. */
export function startLeader(program, args, env = {}) {
  const cwd = scratchDir();
  const { child, output, done } = start(program, args, {
    cwd,
    detached: true,
    input: null,
    env: { XDG_CACHE_HOME: scratchDir(), ...env },
  });
  onTestFinished(async () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGKILL");
    await done;
  });
  const printed = (pattern) =>
    eventually(() => {
      expect(output.stdout).toMatch(pattern);
      return output.stdout.match(pattern);
    });
  return { cwd, child, output, done, printed };
}

/** A copy of the built package, with its addon or without. */
export function installedCopy(...folders) {
  const copy = scratchDir();
  for (const name of ["dist", "package.json"]) cpSync(join(root, name), join(copy, name), { recursive: true });
  for (const name of ["node_modules", ...folders]) symlinkSync(join(root, name), join(copy, name));
  return copy;
}

/** The letter that `ps` shows, or null once the process has gone. */
export function stateOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/stat`, "utf8").replace(/^.*\) /s, "")[0];
  } catch {
    return null;
  }
}
