// What `tensorglass run` does before and after its job, whichever way the job is started.

import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { isatty } from "node:tty";
import { messageOf } from "../../base/errors.js";
import { NO_ARGUMENTS_VARIABLE, redactText } from "../../base/redact.js";
import { INTERVAL_VARIABLE, RUN_DIR_VARIABLE } from "../../format/format.js";
import { type RunSettings, SETTINGS_VARIABLE } from "../../format/run-settings.js";
import type { ProcessModel } from "../../reader/model/process-model.js";
import { RunModel } from "../../reader/model/run-model.js";
import { PageServer } from "../../views/page/server.js";
import { complain, EXIT, writeToStderr } from "../output.js";
import { printReport } from "../stored-runs.js";
import { defaultFolder } from "./default-folder.js";
import { type RawVariables, toRaw } from "./inherited.js";
import { type Exit, type JobWatch, watchJob } from "./job-watch.js";
import { keepLostEnds } from "./keep-lost-ends.js";
import { preloadOption } from "./preload-option.js";

export type Command = [string, ...string[]];

const [SETTLING_TURNS, SETTLING_TURN_MS] = [10, 50];

export const LEAK_SITES = { on: true, off: false, full: "full" } as const;

export interface RunOptions {
  out?: string;
  interval: number;
  attach: boolean;
  args: boolean;
  stacks: boolean;
  /** In MB. */
  maxSize?: number;
  ops?: number;
  nan?: true;
  full?: true;
  kernels?: true;
  sampleKernels?: true;
  serve?: number;
  leakSites?: keyof typeof LEAK_SITES;
}

const bytesOf = (megabytes: number | undefined) => megabytes && Math.round(megabytes * 2 ** 20);

function flagsForInside({ ops, nan, kernels, sampleKernels, leakSites }: RunOptions): string[] {
  const given = { ops, nan, kernels, "sample-kernels": sampleKernels, "leak-sites": leakSites === "full" };
  return Object.entries(given).flatMap(([name, value]) => (value ? `--${name}` : []));
}

export type ServedWatch = JobWatch & { server: PageServer | null; full: boolean };

export async function startWatching(command: Command, options: RunOptions): Promise<ServedWatch> {
  const { out, interval, args, maxSize, serve } = options;
  // First, so that a port that is taken leaves no empty run behind.
  const server = serve === undefined ? null : new PageServer();
  const address = await server?.listen(serve ?? 0);
  if (!args) process.env[NO_ARGUMENTS_VARIABLE] = "1";
  try {
    const watch = watchJob(
      command,
      { runDir: out ?? defaultFolder(), intervalMs: interval, maxRunBytes: bytesOf(maxSize) },
      flagsForInside(options),
    );
    if (watch.folder) server?.serve(watch.folder);
    if (address) complain(`the page is at ${address} while the job runs.`);
    return Object.assign(watch, { server, full: options.full ?? false });
  } catch (error) {
    await server?.close();
    throw error;
  }
}

/** The inherited variables, and those that tie the job to the run in `folder`. */
export function jobVariables(
  command: Command,
  inherited: RawVariables,
  folder: string | null,
  { interval, attach, args, stacks, ops, nan, kernels, sampleKernels, leakSites, maxSize }: RunOptions,
): RawVariables {
  const variables = new Map(inherited);
  if (!args) variables.set(NO_ARGUMENTS_VARIABLE, "1");
  if (!folder) return variables;
  variables.set(RUN_DIR_VARIABLE, toRaw(folder)).set(INTERVAL_VARIABLE, String(interval));
  const settings: RunSettings = {
    stacks: stacks ? undefined : false,
    ops,
    nan,
    kernels: sampleKernels ? "sample" : kernels,
    maxRunBytes: bytesOf(maxSize),
    leakSites: leakSites && LEAK_SITES[leakSites],
  };
  if (Object.values(settings).some((each) => each !== undefined))
    variables.set(SETTINGS_VARIABLE, JSON.stringify(settings));
  const own = inherited.get("NODE_OPTIONS") ?? "";
  const preload = attach && preloadOption(command, own);
  if (preload) variables.set("NODE_OPTIONS", `${own}${own && " "}${toRaw(preload)}`);
  return variables;
}

/** Says why, and returns the exit code that a shell would give. */
export function failedToStart([program]: Command, errorCode: string): number {
  const name = redactText(program);
  if (errorCode === "ENOENT") {
    complain(`there is no command "${name}". Check its name and PATH.`);
    return EXIT.notFound;
  }
  complain(`"${name}" cannot be run: ${errorCode}. Check that it is a program, and that you may execute it.`);
  return EXIT.notExecutable;
}

/** The workers of a cluster end just after their primary, which is the command. */
async function settledModelOf(folder: string): Promise<RunModel> {
  const model = new RunModel(folder);
  const isOwnAndRunning = ({ state, header }: ProcessModel) => state === "running" && header.host === hostname();
  for (let turns = 0; turns < SETTLING_TURNS && model.ranks.some(isOwnAndRunning); turns++) {
    await sleep(SETTLING_TURN_MS);
    model.update();
  }
  return model;
}

/** Ends the run, and reports on it if the job ever started. Never throws, since the exit status is the job's. */
export async function finishRun(watch: ServedWatch, exit: Exit, started: boolean): Promise<void> {
  try {
    watch.finish(exit);
    if (!watch.folder || !started) return;
    const isTTY = isatty(2);
    const stream = { isTTY, columns: isTTY ? process.stderr.columns : undefined, write: writeToStderr };
    writeToStderr("\n");
    const model = await settledModelOf(watch.folder);
    keepLostEnds(model.run);
    printReport(model, stream, { full: watch.full });
  } catch (error) {
    complain(`there is no report: ${messageOf(error)}`);
  } finally {
    await watch.server?.close();
  }
}
