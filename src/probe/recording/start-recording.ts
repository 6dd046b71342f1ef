// Finds where a profiler records, opens its file there, and has it recorded from then on.

import { resolve } from "node:path";
import { messageOf } from "../../base/errors.js";
import type { Warn } from "../../base/logger.js";
import type { RankIdentity } from "../../base/rank-identity.js";
import { RUN_DIR_VARIABLE } from "../../format/format.js";
import { runSettings } from "../../format/run-settings.js";
import { frameworks } from "../adapters/frameworks.js";
import { native } from "../addon/load.js";
import type { CoreOptions } from "../core-options.js";
import { recordConfig } from "./config-records.js";
import { type RecordedParts, Recording } from "./recording.js";
import { type HeaderFields, RunFile, type RunTarget } from "./run-file.js";
import { DEFAULT_MAX_RUN_BYTES } from "./size-limit.js";

/** Null where nothing is to be recorded. `command` is the job's, where this process is its launcher. */
export function findRunTarget(runDir: string | false | undefined, command: string[] | undefined): RunTarget | null {
  const launchersFolder = process.env[RUN_DIR_VARIABLE];
  const folder = runDir ?? launchersFolder;
  if (!folder) return null;
  const shared = !command && Boolean(launchersFolder) && resolve(folder) === resolve(launchersFolder as string);
  return { folder, shared, command };
}

/** A folder that the user named wrongly is an error. A full disk, or a folder that a launcher named, is a warning. */
function openRunFile(target: RunTarget, fields: HeaderFields, warn: Warn): RunFile | null {
  try {
    const file = new RunFile(target, fields, warn);
    if (!native().addon) warn("no addon", "Without the native addon, the run file gets no samples and no sections.");
    return file;
  } catch (error) {
    const cause = (error as Error).cause as NodeJS.ErrnoException | undefined;
    if (!target.shared && cause?.code !== "ENOSPC" && cause?.code !== "EDQUOT") throw error;
    warn("run file", `The run cannot be recorded in ${target.folder}: ${messageOf(cause ?? error)}. The job goes on.`);
    return null;
  }
}

/** Null where the file cannot be made, and that is only a warning. */
export function startRecording(
  target: RunTarget,
  parts: RecordedParts,
  { rank, worldSize }: RankIdentity,
  options: CoreOptions & { intervalSeconds: number; isAutomatic: boolean; warn: Warn },
): Recording | null {
  const { intervalSeconds, isAutomatic } = options;
  const { devices: gpus, gpuError } = parts.sampling.conditions;
  const header = { rank, worldSize, intervalSeconds, gpus, gpuError, framework: frameworks.describe() };
  const file = openRunFile(target, isAutomatic ? { ...header, automatic: true } : header, options.warn);
  if (!file) return null;
  const maxBytes = options.maxRunBytes ?? runSettings().maxRunBytes ?? DEFAULT_MAX_RUN_BYTES;
  const recording = new Recording(file, parts, isAutomatic, !target.shared, maxBytes);
  recordConfig(recording, options.config ?? {});
  return recording;
}
