// Opens a process's file in a run's folder, and appends records to it.

import { existsSync, linkSync, readFileSync, readlinkSync, symlinkSync } from "node:fs";
import { hostname } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { nowMs, unixSeconds } from "../../base/clock.js";
import { workerNumber } from "../../base/cluster-worker.js";
import { messageOf } from "../../base/errors.js";
import { makeFolder } from "../../base/folders.js";
import type { Warn } from "../../base/logger.js";
import { threads } from "../../base/package-files.js";
import { redactCommand } from "../../base/redact.js";
import { toMicrosecond } from "../../base/units.js";
import { FORMAT_NAME, FORMAT_VERSION, MAX_LINE_BYTES, RUN_DIR_VARIABLE } from "../../format/format.js";
import { toLine, toMetricsLine } from "../../format/record-lines.js";
import type { FieldsOf, Header, RecordType } from "../../format/records.js";
import { SAMPLE_LAYOUT, SECTION_LAYOUT } from "../../format/value-layout.js";
import { native } from "../addon/load.js";
import { Appender } from "./appender.js";

// What waits to be written is also in the last state, where a kill leaves it.
const WRITE_DELAY_SECONDS = 0.25;

export interface RunTarget {
  folder: string;
  /** The folder is this launch's own, and several processes of one rank may write to it. */
  shared: boolean;
  /** Of the job, where this process is its launcher. */
  command?: string[];
}

export type HeaderFields = Pick<
  Header,
  "rank" | "worldSize" | "intervalSeconds" | "gpus" | "gpuError" | "framework" | "automatic"
>;

const now = () => native().addon?.now() ?? nowMs() / 1000;

/** The least of a few tries, since the thread may lose its core between the two readings. */
const clockLead = () => Math.min(...[1, 2, 3].map(() => -nowMs() / 1000 + now()));

/** Processes share a monotonic clock if they run on one boot of a machine, and in one of its time namespaces. */
function clockOf(startSeconds: number): Header["clock"] {
  try {
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").slice(0, 8);
    const namespace = existsSync("/proc/self/ns/time") ? readlinkSync("/proc/self/ns/time") : "";
    return native().addon ? { id: `${boot} ${namespace}`, startSeconds } : undefined;
  } catch {
    return undefined;
  }
}

/** Calls `create` with one path after another, until one does not exist yet. */
function firstFree<T>(pathOf: (attempt: number) => string, create: (path: string) => T | null): T {
  for (let attempt = 1; ; attempt++) {
    const path = resolve(pathOf(attempt));
    makeFolder(dirname(path));
    try {
      const created = create(path);
      if (created !== null) return created;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
  }
}

const sharedPath = (folder: string, rank: number) => (attempt: number) =>
  join(folder, `rank-${rank}${attempt > 1 ? `.${attempt}` : ""}.jsonl`);

function createFile({ folder, shared, command }: RunTarget, rank: number, warn: Warn): Appender {
  const open = (path: string) => new Appender(path, WRITE_DELAY_SECONDS, (message) => warn(message, message));
  if (shared) return firstFree(sharedPath(folder, rank), open);
  const [own, other] = command ? ["launcher", "rank"] : ["rank", "launcher"];
  const appender = firstFree(
    (attempt) => join(folder, attempt > 1 ? `attempt-${attempt}` : "", `${own}-${rank}.jsonl`),
    (path) => (existsSync(join(dirname(path), `${other}-${rank}.jsonl`)) ? null : open(path)),
  );
  const used = dirname(appender.path);
  if (used !== resolve(folder))
    warn("attempt", `${folder} already holds a run, which is kept. This one goes to ${used}.`);
  return appender;
}

/** Tries a hard link, and across file systems a symbolic one. Where neither can be made, there is none. */
export function withEitherLink(make: (link: (target: string, path: string) => void) => void): void {
  for (const link of [linkSync, symlinkSync]) {
    try {
      make(link);
      return;
    } catch {
      // The next kind may work.
    }
  }
}

/** A job that records in a folder of its own still belongs in the report of `tensorglass run`. */
function shareWithLauncher(file: string, rank: number): void {
  const folder = process.env[RUN_DIR_VARIABLE];
  if (folder) withEitherLink((link) => firstFree(sharedPath(folder, rank), (path) => link(file, path)));
}

export class RunFile {
  readonly appender: Appender;
  readonly isLaunchers: boolean;
  readonly id = crypto.randomUUID();
  readonly origin = now();

  /** Throws, with the cause as its `cause`, where the file cannot be made. */
  constructor(target: RunTarget, fields: HeaderFields, warn: Warn) {
    this.isLaunchers = Boolean(target.command);
    const header: Header = {
      format: FORMAT_NAME,
      version: FORMAT_VERSION,
      role: target.command ? "launcher" : "process",
      id: this.id,
      host: hostname(),
      pid: process.pid,
      command: redactCommand(target.command ?? [basename(process.argv0), ...process.argv.slice(1)]),
      startUnixSeconds: unixSeconds(),
      clock: clockOf(this.origin),
      ...fields,
      node: process.version,
      thread: threads().threadId || undefined,
      worker: target.command ? undefined : workerNumber(),
      sampleExtras: SAMPLE_LAYOUT.extras,
      sectionExtras: SECTION_LAYOUT.extras,
    };
    try {
      this.appender = createFile(target, fields.rank, warn);
    } catch (cause) {
      throw new Error(
        `tensorglass: the run cannot be recorded in ${target.folder}: ${messageOf(cause)}. Choose a folder that can be written.`,
        { cause },
      );
    }
    this.appender.append(toLine({ type: "header", ...header }));
    if (target.shared || target.command) return;
    this.appender.afterRestoring = (path) => shareWithLauncher(path, fields.rank);
    shareWithLauncher(this.appender.path, fields.rank);
  }

  /** What the sampler's clock is ahead of `nowMs`. */
  readonly clockLeadSeconds = clockLead();

  get seconds(): number {
    return now() - this.origin;
  }

  lineOf<T extends RecordType>(type: T, fields: FieldsOf<T>): string {
    const t = toMicrosecond(this.seconds);
    return type === "metrics" ? toMetricsLine(t, fields as FieldsOf<"metrics">) : toLine({ type, t, ...fields });
  }

  write<T extends RecordType>(type: T, fields: FieldsOf<T>): void {
    this.appendLine(this.lineOf(type, fields));
  }

  appendLine(line: string): void {
    if (line.length < MAX_LINE_BYTES) this.appender.append(line);
  }
}
