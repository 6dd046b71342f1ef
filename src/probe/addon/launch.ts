// Types the addon's launcher (native/launch).
import { native } from "./load.js";

/** What a program starts with. Arguments and variables are bytes, since they need not be UTF-8. */
export interface Program {
  arguments: Buffer[];
  environment: Buffer[];
  /** Those that stay open, under the same numbers. */
  descriptors: number[];
  /** In hexadecimal, as in /proc/self/status. */
  ignoredSignals: string;
  blockedSignals: string;
  /** The soft limit, or 0 to leave it. */
  openFilesLimit: number;
}

export interface NativeRelay {
  /** The descriptor that the watcher must inherit. */
  watchersChannel: number;
  /** Exits as the job does. Returns only where the watcher started no job, with the watcher's wait status. */
  run(watcher: Program, job: Program): number;
  /** Replaces this process. Returns only on failure, with the errno. */
  become(job: Program): number;
}

export interface NativeWatcher {
  firstRealTimeSignal: number;
  /** Returns the errno that kept the job from running, or 0. */
  startJob(job: Program): number;
  /** Resolves to the job's wait status. */
  follow(): Promise<number>;
  /** Skips Node's clean-up, which would undo what the job did to the terminal. */
  exit(code: number): never;
}

/** Each function takes this process's signals away from Node, for good. */
export interface Launcher {
  /** Signals stay pending until the relay reads them. */
  holdSignals(): void;
  createRelay(): NativeRelay;
  createWatcher(channel: number, relayPid: number): NativeWatcher;
}

export const nativeLauncher = () => native().addon as Launcher | null;
