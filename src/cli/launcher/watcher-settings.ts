// What the relay tells the watcher as it starts it.
import type { ProcessState, RawText } from "./inherited.js";
import type { RunOptions } from "./job.js";

/** Holds the settings as JSON. The watcher's other variables, and its arguments, are the job's. */
export const WATCHER_VARIABLE = "TENSORGLASS_WATCHER";

export interface WatcherSettings {
  channel: number;
  relayPid: number;
  state: ProcessState;
  options: RunOptions;
  /** The job's variables that would act on the watcher's Node. */
  nodeVariables: [RawText, RawText][];
}
