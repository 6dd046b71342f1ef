// A new file that is written off the JS thread, and flushed at exit.
import { closeSync, copyFileSync, existsSync, fstatSync, openSync, readlinkSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { dirname } from "node:path";
import { messageOf } from "../../base/errors.js";
import { makeFolder } from "../../base/folders.js";
import type { NativeAppender } from "../addon/addon.js";
import { native } from "../addon/load.js";
import type { WriterHandle } from "../addon/stack-types.js";

const FLUSH_SECONDS = 0.5;

const CAUSES: Record<string, string> = {
  ENOSPC: "the disk is full",
  EDQUOT: "the disk quota is used up",
  EFBIG: "the file has reached the size limit",
  ESTALE: "another program has emptied it or cut it short",
  ENOBUFS: "the disk cannot keep up",
};

const open = new Set<Appender>();

function closeAll(code: number): void {
  for (const appender of [...open]) appender.close(Number(process.exitCode ?? code));
}

/** Without the addon, each append is written at once. */
function plainAppender(file: number): NativeAppender {
  let [errno, size] = [0, 0];
  return {
    append(data) {
      size += data.length;
      try {
        if (errno === 0) writeFileSync(file, data);
      } catch (error) {
        errno = -((error as NodeJS.ErrnoException).errno ?? -constants.errno.EIO);
      }
      return errno;
    },
    flush: () => errno,
    keepState: () => null,
    follow: () => errno,
    summarize: () => errno,
    size: () => size,
    writer: () => null,
    isDeleted: () => false,
    close: () => errno,
  };
}

export class Appender {
  /** The last chance to append. `exitCode` is there where the process is ending. */
  beforeClose: ((exitCode?: number) => void) | undefined;
  /** Told where a file that was deleted has been written again. */
  afterRestoring: ((path: string) => void) | undefined;
  readonly #file: NativeAppender;
  readonly #descriptor: number;
  #failed = false;
  #hasToldOfDeletion = false;

  /** Throws if the file exists or cannot be made. A later failure is told once, and ends the writing. */
  constructor(
    /** Closing updates it, where the file has been moved. */
    public path: string,
    delaySeconds: number,
    private readonly onFailure: (message: string) => void,
  ) {
    const file = openSync(path, "ax");
    this.#descriptor = file;
    try {
      this.#file = native().addon?.createAppender(file, delaySeconds) ?? plainAppender(file);
    } catch (error) {
      closeSync(file);
      throw error;
    }
    if (open.size === 0) process.on("exit", closeAll);
    open.add(this);
  }

  append(data: string | Uint8Array): void {
    if (open.has(this)) this.#check(this.#file.append(data));
  }

  keepState(file: number, origin: number, names: string[]): ArrayBuffer | null {
    return this.#file.keepState(file, origin, names);
  }

  follow(samplerId: number, origin: number): void {
    this.#file.follow(samplerId, origin);
  }

  summarize(holdsSample: boolean): void {
    this.#file.summarize(holdsSample);
  }

  get writer(): WriterHandle | null {
    return this.#file.writer();
  }

  get size(): number {
    return this.#file.size();
  }

  flush(): void {
    if (open.has(this)) this.#check(this.#file.flush(FLUSH_SECONDS));
  }

  close(exitCode?: number): void {
    if (!open.has(this)) return;
    this.beforeClose?.(exitCode);
    this.flush();
    open.delete(this);
    if (open.size === 0) process.off("exit", closeAll);
    this.#file.close();
    try {
      if (fstatSync(this.#descriptor).nlink === 0) this.#restore();
      else if (!existsSync(this.path)) this.#followMove();
      closeSync(this.#descriptor);
    } catch (error) {
      this.onFailure(`${this.path} could not be kept: ${messageOf(error)}.`);
    }
  }

  /** Warns of what has befallen the file since the last call. */
  inspect(): "deleted" | undefined {
    this.append("");
    if (this.#hasToldOfDeletion || !this.#file.isDeleted()) return undefined;
    this.#hasToldOfDeletion = true;
    this.onFailure(
      `${this.path} was deleted. Recording goes on, and each process writes its file again as it ends. One that is killed loses it.`,
    );
    return "deleted";
  }

  #followMove(): void {
    const link = `/proc/self/fd/${this.#descriptor}`;
    if (existsSync(link) && existsSync(readlinkSync(link))) this.path = readlinkSync(link);
  }

  /** Not before the end, since a job that clears a folder would fail on finding it filled again. */
  #restore(): void {
    // A process that began after the deletion may have taken the name.
    const path = existsSync(this.path) ? this.path.replace(/(\.\w+)?$/, `.${crypto.randomUUID()}$1`) : this.path;
    makeFolder(dirname(path));
    copyFileSync(`/proc/self/fd/${this.#descriptor}`, path);
    this.afterRestoring?.(path);
  }

  #check(errno: number): void {
    if (errno === 0 || this.#failed) return;
    this.#failed = true;
    // libuv, and so `getSystemErrorName`, does not know them all.
    const code = Object.entries(constants.errno).find(([, number]) => number === errno)?.[0] ?? `error ${errno}`;
    const outcome = code === "ESTALE" ? "but its record is lost" : "and the file stays readable";
    this.onFailure(
      `Stopped writing ${this.path}: ${CAUSES[code] ?? "writing failed"} (${code}). The job goes on, ${outcome}.`,
    );
  }
}
