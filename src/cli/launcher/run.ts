// `tensorglass run`. This process becomes the relay, and starts the watcher, which starts the job. native/launch/relay.h
// says why there are two.
import { getSystemErrorName } from "node:util";
import { packagePath } from "../../base/package-files.js";
import { nativeLauncher } from "../../probe/addon/launch.js";
import { complain, EXIT } from "../output.js";
import { inheritedState, inheritedVariables, rawCommand, toProgram, toRaw } from "./inherited.js";
import { closeInspector } from "./inspector.js";
import { type Command, failedToStart, jobVariables, type RunOptions } from "./job.js";
import { runPlainly } from "./plain-run.js";
import { WATCHER_VARIABLE, type WatcherSettings } from "./watcher-settings.js";

export async function run(command: Command, options: RunOptions): Promise<void> {
  const state = inheritedState();
  const variables = inheritedVariables();
  const launcher = nativeLauncher();
  if (!launcher) return runPlainly(command, variables, state.descriptors, options);

  const words = rawCommand(command);
  const relay = launcher.createRelay();
  closeInspector();

  const settings: WatcherSettings = {
    channel: relay.watchersChannel,
    relayPid: process.pid,
    state,
    options,
    nodeVariables: [...variables].filter(([name]) => /^NODE_(OPTIONS|CHANNEL_FD)$/.test(name)),
  };
  const watchersVariables = new Map(variables);
  for (const [name] of settings.nodeVariables) watchersVariables.delete(name);
  watchersVariables.set(WATCHER_VARIABLE, toRaw(JSON.stringify(settings)));
  const flags = ["--disable-sigusr1"].filter((flag) => process.allowedNodeEnvironmentFlags.has(flag));
  const watcher = toProgram(
    [...[process.execPath, ...flags, packagePath("dist/watcher.js")].map(toRaw), ...words],
    watchersVariables,
    { ...state, descriptors: [...state.descriptors, relay.watchersChannel] },
  );
  const unwatchedJob = toProgram(words, jobVariables(command, variables, null, options), state);

  const watchersStatus = relay.run(watcher, unwatchedJob);
  if (watchersStatus === EXIT.usage << 8) process.exit(EXIT.usage);
  complain("the watcher ended before it had started the command, so nothing is recorded.");
  process.exit(failedToStart(command, getSystemErrorName(-relay.become(unwatchedJob))));
}
