// The process between the relay (run.ts) and the job. It starts the job, records it, and prints the report.
// The addon takes its signals and reaps its children, so node:child_process does not work here.
import { constants } from "node:os";
import { getSystemErrorName } from "node:util";
import { type Launcher, nativeLauncher } from "../../probe/addon/launch.js";
import { RunError } from "../../reader/files/lines.js";
import { complain, EXIT } from "../output.js";
import { inheritedVariables, rawCommand, toProgram } from "./inherited.js";
import { closeInspector } from "./inspector.js";
import { type Command, failedToStart, finishRun, jobVariables, startWatching } from "./job.js";
import type { Exit } from "./job-watch.js";
import { WATCHER_VARIABLE, type WatcherSettings } from "./watcher-settings.js";

const settings: WatcherSettings = JSON.parse(process.env[WATCHER_VARIABLE] as string);
const watcher = (nativeLauncher() as Launcher).createWatcher(settings.channel, settings.relayPid);
closeInspector();

function signalName(number: number): string {
  const named = Object.entries(constants.signals).find(([, value]) => value === number);
  const offset = number - watcher.firstRealTimeSignal;
  if (offset < 0) return named?.[0] ?? `signal ${number}`;
  return offset === 0 ? "SIGRTMIN" : `SIGRTMIN+${offset}`;
}

function exitOf(waitStatus: number): Exit {
  const signal = waitStatus & 0x7f;
  return signal ? { code: null, signal: signalName(signal) } : { code: waitStatus >> 8, signal: null };
}

async function watch(command: Command, { options, state, nodeVariables }: WatcherSettings): Promise<void> {
  const words = rawCommand(command);
  const inherited = new Map([...inheritedVariables(), ...nodeVariables]);
  inherited.delete(WATCHER_VARIABLE);
  // As the witness of signals, this process must match `pkill -f` when the job does, and not when only the relay does.
  process.title = `watching ${command.join(" ")}`;

  const run = await startWatching(command, options);
  const errno = watcher.startJob(toProgram(words, jobVariables(command, inherited, run, options), state));
  if (errno) failedToStart(command, getSystemErrorName(-errno));
  await finishRun(run, exitOf(await watcher.follow()), !errno);
}

try {
  await watch(process.argv.slice(2) as Command, settings);
} catch (error) {
  if (!(error instanceof RunError)) throw error;
  complain(error.message);
  watcher.exit(EXIT.usage);
}
watcher.exit(0);
