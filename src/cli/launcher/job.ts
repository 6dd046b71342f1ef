// What `tensorglass run` does before and after its job, whichever way the job is started.

import { appendFileSync } from "node:fs";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { isatty } from "node:tty";
import { messageOf } from "../../base/errors.js";
import { NO_ARGUMENTS_VARIABLE, redactText } from "../../base/redact.js";
import { INTERVAL_VARIABLE, RUN_DIR_VARIABLE } from "../../format/format.js";
import { toLine } from "../../format/record-lines.js";
import { type RunSettings, SETTINGS_VARIABLE } from "../../format/run-settings.js";
import { LiveRun } from "../../reader/live-run.js";
import type { ProcessModel } from "../../reader/model/process-model.js";
import { RunModel } from "../../reader/model/run-model.js";
import { PageServer } from "../../views/page/server.js";
import { complain, EXIT, writeToStderr } from "../output.js";
import { printReport } from "../stored-runs.js";
import { defaultFolder } from "./default-folder.js";
import { type RawVariables, toRaw } from "./inherited.js";
import { type Exit, type JobWatch, watchJob } from "./job-watch.js";
import { keepLostEnds } from "./keep-lost-ends.js";
import { leftRunning } from "./left-running.js";
import { LiveMetrics, type LiveOptions } from "./live-metrics.js";
import { preloadOption } from "./preload-option.js";

export type Command = [string, ...string[]];

const [SETTLING_TURNS, SETTLING_TURN_MS] = [10, 50];

export const LEAK_SITES = { on: true, off: false, full: "full" } as const;

export interface RunOptions extends LiveOptions {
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

/** Nothing is read until a page asks. */
function openedOnDemand(folder: string): () => LiveRun {
  let run: LiveRun | null = null;
  return () => (run ??= new LiveRun(folder));
}

export type ServedWatch = JobWatch & { server: PageServer | null; live: LiveMetrics | null; full: boolean };

export async function startWatching(command: Command, options: RunOptions): Promise<ServedWatch> {
  const { out, interval, args, maxSize, serve } = options;
  // First, so that a port that is taken leaves no empty run behind.
  const server = serve === undefined ? null : new PageServer();
  const address = await server?.listen(serve ?? 0);
  if (!args) process.env[NO_ARGUMENTS_VARIABLE] = "1";
  let live: LiveMetrics | null = null;
  try {
    live = await LiveMetrics.open(options);
    const watch = watchJob(
      command,
      { runDir: out ?? defaultFolder(), intervalMs: interval, maxRunBytes: bytesOf(maxSize) },
      flagsForInside(options),
    );
    if (watch.folder) server?.serve(openedOnDemand(watch.folder));
    if (address) complain(`the page is at ${address} while the job runs.`);
    live?.follow(watch);
    return Object.assign(watch, { server, live, full: options.full ?? false });
  } catch (error) {
    await Promise.all([server?.close(), live?.close()]);
    throw error;
  }
}

/** The inherited variables, and those that tie the job to its `watch`. */
export function jobVariables(
  command: Command,
  inherited: RawVariables,
  watch: ServedWatch | null,
  { interval, attach, args, stacks, ops, nan, kernels, sampleKernels, leakSites, maxSize }: RunOptions,
): RawVariables {
  const variables = new Map(inherited);
  if (!args) variables.set(NO_ARGUMENTS_VARIABLE, "1");
  if (!watch?.folder) return variables;
  variables.set(RUN_DIR_VARIABLE, toRaw(watch.folder)).set(INTERVAL_VARIABLE, String(interval));
  const settings: RunSettings = {
    stacks: stacks ? undefined : false,
    ops,
    nan,
    kernels: sampleKernels ? "sample" : kernels,
    maxRunBytes: bytesOf(maxSize),
    leakSites: leakSites && LEAK_SITES[leakSites],
    ledgerFolder: watch.live?.ledgers.path,
  };
  if (Object.values(settings).some((each) => each !== undefined))
    variables.set(SETTINGS_VARIABLE, toRaw(JSON.stringify(settings)));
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

/** The workers of a cluster end just after their primary, which is the command. What outlasts that is a daemon. */
async function settledModelOf(folder: string, exit: Exit): Promise<RunModel> {
  const model = new RunModel(folder);
  const isOwnAndRunning = ({ state, header }: ProcessModel) => state === "running" && header.host === hostname();
  const findLeft = () => (exit.code === 0 ? leftRunning(folder) : []);
  let left = findLeft();
  for (let turns = 0; turns < SETTLING_TURNS && (left.length > 0 || model.ranks.some(isOwnAndRunning)); turns++) {
    await sleep(SETTLING_TURN_MS);
    left = findLeft();
    model.update();
  }
  const own = model.run.files.find(({ header }) => header.pid === process.pid && header.host === hostname());
  if (own && left.length > 0) {
    appendFileSync(own.path, toLine({ type: "leftRunning", t: 0, processes: left }));
    model.update();
  }
  return model;
}

/** Ends the run, and reports on it if the job ever started. Never throws, since the exit status is the job's. */
export async function finishRun(watch: ServedWatch, exit: Exit, started: boolean): Promise<void> {
  try {
    const sent = watch.live?.close().catch((error) => complain(messageOf(error)));
    watch.finish(exit);
    await sent;
    if (!watch.folder || !started) return;
    const isTTY = isatty(2);
    const stream = { isTTY, columns: isTTY ? process.stderr.columns : undefined, write: writeToStderr };
    writeToStderr("\n");
    const model = await settledModelOf(watch.folder, exit);
    keepLostEnds(model.run);
    printReport(model, stream, { full: watch.full });
  } catch (error) {
    complain(`there is no report: ${messageOf(error)}`);
  } finally {
    await watch.server?.close();
  }
}
