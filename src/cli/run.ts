// `tensorglass run`: starts a command, watches it, and reports on it.
import { type ChildProcess, spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { messageOf } from "../base/errors.js";
import { packagePath } from "../base/package-files.js";
import { GpuProfiler } from "../profiler/gpu-profiler.js";
import { internalsOf, LAUNCHES } from "../profiler/internals.js";
import type { ProfilerOptions } from "../profiler/options.js";
import { INTERVAL_VARIABLE, RUN_DIR_VARIABLE } from "../run/format.js";
import { RunError } from "../run/lines.js";
import { complain, EXIT } from "./output.js";
import { printReport } from "./stored-runs.js";

const FORWARDED = ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"] as const;
// Dying of any other would dump this process's core, or does not end Node.
const RAISED_AGAIN = ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "SIGUSR2"];

interface RunOptions {
  out?: string;
  interval: number;
  cudaPool?: boolean;
  attach: boolean;
}

interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

function defaultFolder(): string {
  const now = new Date();
  const folder = join(
    "runs",
    new Date(now.getTime() - 60_000 * now.getTimezoneOffset()).toISOString().slice(0, 19).replaceAll(":", ""),
  );
  return existsSync(folder) ? `${folder}-${process.pid}` : folder;
}

/** Then the terminal sends Ctrl-C to the command itself, and a second one might abort its checkpoint. */
function isInForeground(): boolean {
  try {
    const [, , group, , , foregroundGroup] = readFileSync("/proc/self/stat", "utf8")
      .replace(/^.*\) /s, "")
      .split(" ");
    return group === foregroundGroup;
  } catch {
    return process.stdin.isTTY;
  }
}

function environmentFor(folder: string | null, { interval, cudaPool, attach }: RunOptions): NodeJS.ProcessEnv {
  const preload = `--require ${JSON.stringify(packagePath("dist/preload.cjs"))}`;
  return {
    ...process.env,
    ...(folder && { [RUN_DIR_VARIABLE]: folder, [INTERVAL_VARIABLE]: String(interval) }),
    ...(folder && attach && { NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ""} ${preload}`.trim() }),
    ...(cudaPool && { TF_GPU_ALLOCATOR: "cuda_malloc_async" }),
  };
}

async function waitFor(start: () => ChildProcess): Promise<Exit> {
  let child: ChildProcess | undefined;
  const forward = (signal: NodeJS.Signals) => {
    if (!((signal === "SIGINT" || signal === "SIGQUIT") && isInForeground())) child?.kill(signal);
  };
  const signals = FORWARDED.filter((signal) => signal in constants.signals);
  for (const signal of signals) process.on(signal, forward);
  try {
    return await new Promise<Exit>((resolve, reject) => {
      child = start().on("exit", (code, signal) => resolve({ code, signal }));
      child.on("error", (error) => child?.pid === undefined && reject(error));
    });
  } finally {
    for (const signal of signals) process.off(signal, forward);
  }
}

function startProfiler(command: string[], { out, interval }: RunOptions): GpuProfiler {
  // The summary says it when there is no GPU.
  const warn = (message: string) => message.includes("No GPU figures") || complain(message);
  const options = {
    device: "all",
    intervalMs: interval,
    runDir: out ?? defaultFolder(),
    logger: { info() {}, warn, error: warn },
    [LAUNCHES]: command,
  };
  try {
    return new GpuProfiler(options as ProfilerOptions);
  } catch (error) {
    throw new RunError(messageOf(error));
  }
}

export async function run(command: [string, ...string[]], options: RunOptions): Promise<void> {
  const [program, ...args] = command;
  const profiler = startProfiler(command, options);
  const folder = profiler.runDir;
  let started = true;
  const exit = await waitFor(() =>
    spawn(program, args, { stdio: "inherit", env: environmentFor(folder, options) }),
  ).catch((error): Exit => {
    const isMissing = error.code === "ENOENT";
    complain(
      isMissing
        ? `there is no command "${program}". Check its name and PATH.`
        : `"${program}" cannot be run: ${messageOf(error)}.`,
    );
    started = false;
    return { code: isMissing ? EXIT.notFound : EXIT.notExecutable, signal: null };
  });
  internalsOf(profiler).recording?.file.write("exit", exit);
  profiler.stop();
  try {
    if (folder && started) {
      process.stderr.write("\n");
      printReport(folder, process.stderr);
    }
  } catch (error) {
    complain(`there is no report: ${messageOf(error)}`);
  }
  const { code, signal } = exit;
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
  if (signal && RAISED_AGAIN.includes(signal)) process.stderr.write("", () => process.kill(process.pid, signal));
}
