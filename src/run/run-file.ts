// Opens a process's file in a run's folder, and appends records to it.
import { mkdirSync } from "node:fs";
import { hostname } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { messageOf } from "../errors.js";
import { numberToJson } from "../exact-json.js";
import { framework } from "../framework/index.js";
import type { Warn } from "../logger.js";
import { native } from "../native.js";
import { redactCommand } from "../redact.js";
import { Appender } from "./appender.js";
import { FORMAT_NAME, FORMAT_VERSION, type Header, MAX_LINE_BYTES } from "./format.js";

// With the sampler's 200 ms, at most half a second is lost to a kill.
const WRITE_DELAY_SECONDS = 0.25;

export interface RunTarget {
  folder: string;
  /** The folder is this launch's own, and several processes of one rank may write to it. */
  shared: boolean;
  /** Of the job, where this process is its launcher. */
  command?: string[];
}

export type HeaderFields = Pick<Header, "rank" | "worldSize" | "intervalSeconds" | "gpus" | "gpuError">;

const active = new Set<RunFile>();

export const isRecording = () => active.size > 0;

/** For what is found outside any profiler, such as a NaN. */
export function recordInActiveRuns(type: string, fields: object): void {
  for (const file of active) file.write(type, fields);
}

const now = () => native().addon?.now() ?? performance.now() / 1000;

function createFile({ folder, shared, command }: RunTarget, rank: number, warn: Warn): Appender {
  const name = command ? "launcher" : `rank-${rank}`;
  for (let attempt = 1; ; attempt++) {
    const [subfolder, suffix] = attempt === 1 ? ["", ""] : shared ? ["", `.${attempt}`] : [`attempt-${attempt}`, ""];
    const path = resolve(join(folder, subfolder, `${name}${suffix}.jsonl`));
    try {
      mkdirSync(dirname(path), { recursive: true });
      const appender = new Appender(path, WRITE_DELAY_SECONDS, (message) => warn("run file", message));
      if (subfolder)
        warn("attempt", `${folder} already holds a run, which is kept. This one goes to ${dirname(path)}.`);
      return appender;
    } catch (error) {
      const { code, syscall } = error as NodeJS.ErrnoException;
      if (code !== "EEXIST" || syscall !== "open") throw error;
    }
  }
}

export class RunFile {
  readonly appender: Appender;
  readonly origin = now();

  /** Throws, with the cause as its `cause`, where the file cannot be made. */
  constructor(target: RunTarget, fields: HeaderFields, warn: Warn) {
    const header: Header = {
      type: "header",
      format: FORMAT_NAME,
      version: FORMAT_VERSION,
      role: target.command ? "launcher" : "process",
      host: hostname(),
      pid: process.pid,
      command: redactCommand(target.command ?? [basename(process.argv0), ...process.argv.slice(1)]),
      startUnixSeconds: Date.now() / 1000,
      ...fields,
      framework: framework.describe(),
      node: process.version,
    };
    try {
      this.appender = createFile(target, fields.rank, warn);
    } catch (cause) {
      throw new Error(
        `tensorglass: the run cannot be recorded in ${target.folder}: ${messageOf(cause)}. Choose a folder that can be written.`,
        { cause },
      );
    }
    this.appender.append(`${JSON.stringify(header)}\n`);
    active.add(this);
  }

  get seconds(): number {
    return now() - this.origin;
  }

  write(type: string, fields: object): void {
    const record = { type, t: Math.round(this.seconds * 1e6) / 1e6, ...fields };
    const line = JSON.stringify(record, (_, value) => (typeof value === "number" ? numberToJson(value) : value));
    if (3 * line.length < MAX_LINE_BYTES) this.appender.append(`${line}\n`);
  }

  leave(): void {
    active.delete(this);
  }
}
