// `tensorglass run` where the addon cannot be loaded: one process, which passes on the signals that Node can.
import { type ChildProcess, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { fromRaw, type RawVariables } from "./inherited.js";
import { type Command, failedToStart, finishRun, jobVariables, type RunOptions, startWatching } from "./job.js";

const FORWARDED = ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"] as const;
// Dying of any other would dump this process's core, or does not end Node.
const RAISED_AGAIN = ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "SIGUSR2"];

interface NodeExit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

/** Then the terminal sends Ctrl-C to the command itself, and a second one might abort its checkpoint. */
function isInForeground(): boolean {
  try {
    const [, , group, , , foregroundGroup] = readFileSync("/proc/self/stat", "utf8")
      .replace(/^.*\) /s, "")
      .split(" ");
    return group === foregroundGroup;
  } catch {
    return isatty(0);
  }
}

export async function runPlainly(
  command: Command,
  inherited: RawVariables,
  descriptors: number[],
  options: RunOptions,
): Promise<void> {
  const watch = await startWatching(command, options);
  const variables = jobVariables(command, inherited, watch, options);
  const env = Object.fromEntries([...variables].map((pair) => pair.map(fromRaw)));
  const stdio = Array.from({ length: Math.max(2, ...descriptors) + 1 }, (_, number) =>
    descriptors.includes(number) ? number : "ignore",
  );

  let child: ChildProcess | undefined;
  const forward = (signal: NodeJS.Signals) => {
    if (!((signal === "SIGINT" || signal === "SIGQUIT") && isInForeground())) child?.kill(signal);
  };
  const signals = FORWARDED.filter((signal) => signal in constants.signals);
  for (const signal of signals) process.on(signal, forward);
  const exit = await new Promise<NodeExit>((resolve, reject) => {
    child = spawn(command[0], command.slice(1), { stdio, env }).on("exit", (code, signal) => resolve({ code, signal }));
    child.on("error", (error) => child?.pid === undefined && reject(error));
  }).catch((error): NodeExit => ({ code: failedToStart(command, error.code), signal: null }));
  await finishRun(watch, exit, child?.pid !== undefined);
  for (const signal of signals) process.off(signal, forward);

  const { code, signal } = exit;
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
  if (signal && RAISED_AGAIN.includes(signal)) process.kill(process.pid, signal);
}
