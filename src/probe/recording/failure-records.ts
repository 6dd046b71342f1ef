// Records the error that ends a job. It only looks on, so Node dies as it would have.
import { appendFileSync } from "node:fs";
import { after, nowMs } from "../../base/clock.js";
import type { Undo } from "../../base/listeners.js";
import { onlyOrdinaryWords } from "../../base/ordinary-words.js";
import { threads } from "../../base/package-files.js";
import { redactText } from "../../base/redact.js";
import type { FieldsOf } from "../../format/records.js";
import { siteInStack } from "../stacks/call-site.js";
import type { RunFile } from "./run-file.js";
import type { Whereabouts } from "./whereabouts.js";

const MAX_MESSAGE_LENGTH = 600;
// A job's own handler may take this long to clean up before it exits.
const HANDLED_MS = 10_000;

type Described = Pick<FieldsOf<"failure">, "message" | "site">;

/** What may be stored of an error's text. One that `namesOnlyCode` keeps its paths. */
export function storableMessage(text: string, namesOnlyCode = false): string {
  const withoutSecrets = redactText(text.slice(0, 4 * MAX_MESSAGE_LENGTH));
  const masked = (namesOnlyCode ? withoutSecrets : onlyOrdinaryWords(withoutSecrets)).replace(/\s*\n\s*/g, " ");
  return masked.length > MAX_MESSAGE_LENGTH ? `${masked.slice(0, MAX_MESSAGE_LENGTH)}…` : masked;
}

/** An error's class and code come from the program, as `P2002` and `23505` do. */
const isName = (value: unknown) =>
  typeof value !== "object" && value !== undefined && /^[\w$./ -]{1,64}$/.test(String(value));

export function describeError(error: unknown): Described {
  try {
    const { name, message, stack, code } = Object(error) as Partial<Error> & { code?: unknown };
    const text =
      typeof message === "string"
        ? `${isName(name) ? name : "Error"}: ${storableMessage(message, code === "MODULE_NOT_FOUND" || code === "ERR_MODULE_NOT_FOUND")}`
        : storableMessage(String(error));
    return {
      message: isName(code) && !text.includes(String(code)) ? `${text} (${code})` : text,
      // A message may quote what looks like a frame.
      site: typeof stack === "string" ? siteInStack(stack.replace(message ?? "", "")) : null,
    };
  } catch {
    return { message: "A value that cannot be shown.", site: null };
  }
}

/** Whether Node will end the process over an uncaught error. */
export const isFatal = () =>
  process.listenerCount("uncaughtException") === 0 && !process.hasUncaughtExceptionCaptureCallback();

const observers = new Set<(error: unknown) => void>();
const tellObservers = (error: unknown) => {
  for (const observer of [...observers]) observer(error);
};

/** A worker's error goes to its parent, which decides whether the job fails. */
export function observeUncaught(observer: (error: unknown) => void): Undo {
  if (!threads().isMainThread) return () => {};
  if (observers.size === 0) process.on("uncaughtExceptionMonitor", tellObservers);
  observers.add(observer);
  return () => {
    if (observers.delete(observer) && observers.size === 0) process.off("uncaughtExceptionMonitor", tellObservers);
  };
}

export class FailureRecords {
  #latest: { ms: number; fields: Omit<FieldsOf<"failure">, "code"> } | null = null;
  #isClosed = false;
  readonly #stopObserving = observeUncaught((error) => this.#note(error));

  constructor(
    private readonly file: RunFile,
    private readonly whereabouts: Whereabouts,
  ) {}

  /** `exitCode` is undefined where the profiler stops before its process does. */
  close(exitCode: number | undefined): void {
    this.#isClosed = true;
    // `using profiler` stops it while an error is still on its way to the top.
    if (exitCode === undefined) after(1, this.#stopObserving);
    if (!exitCode || !threads().isMainThread) return;
    const uncaught = this.#latest && nowMs() - this.#latest.ms < HANDLED_MS ? this.#latest.fields : null;
    this.file.write("failure", { code: exitCode, ...(uncaught ?? { message: null, ...this.whereabouts.ofFailure() }) });
  }

  #note(error: unknown): void {
    const [{ place, site: caller }, { message, site }] = [this.whereabouts.ofFailure(), describeError(error)];
    const fields = { message, site: site ?? caller, place };
    this.#latest = { ms: nowMs(), fields };
    if (!this.#isClosed || !isFatal()) return;
    try {
      appendFileSync(this.file.appender.path, this.file.lineOf("failure", { code: 1, ...fields }));
    } catch {
      // The job is dying of its own error, which nothing may hide.
    }
  }
}
