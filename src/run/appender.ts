// A new file that is written off the JS thread, and flushed at exit.
import { closeSync, openSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { getSystemErrorName } from "node:util";
import type { NativeAppender } from "../addon/addon.js";
import { native } from "../addon/load.js";
import type { WriterHandle } from "../addon/stacks.js";

const FLUSH_SECONDS = 0.5;

const CAUSES: Record<string, string> = {
  ENOSPC: "the disk is full",
  EDQUOT: "the disk quota is used up",
  EFBIG: "the file has reached the size limit",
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
    follow: () => errno,
    summarize: () => errno,
    size: () => size,
    writer: () => null,
    close() {
      closeSync(file);
      return errno;
    },
  };
}

export class Appender {
  /** The last chance to append. `exitCode` is there where the process is ending. */
  beforeClose: ((exitCode?: number) => void) | undefined;
  readonly #file: NativeAppender;
  #failed = false;

  /** Throws if the file exists or cannot be made. A later failure is told once, and ends the writing. */
  constructor(
    readonly path: string,
    delaySeconds: number,
    private readonly onFailure: (message: string) => void,
  ) {
    const file = openSync(path, "ax");
    const { addon } = native();
    try {
      this.#file = addon?.createAppender(file, delaySeconds) ?? plainAppender(file);
    } finally {
      if (addon) closeSync(file);
    }
    if (open.size === 0) process.on("exit", closeAll);
    open.add(this);
  }

  append(data: string | Uint8Array): void {
    if (open.has(this)) this.#check(this.#file.append(data));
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
  }

  #check(errno: number): void {
    if (errno === 0 || this.#failed) return;
    this.#failed = true;
    const code = getSystemErrorName(-errno);
    this.onFailure(
      `Stopped writing ${this.path}: ${CAUSES[code] ?? "writing failed"} (${code}). The job goes on, and the file stays readable.`,
    );
  }
}
