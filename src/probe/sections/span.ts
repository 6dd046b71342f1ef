import type { Reading } from "../../figures/reading.js";
import type { Conditions } from "../../figures/summary.js";
import type { Path } from "./paths.js";

/** How later sections find that they lie inside this one. */
export type Reach =
  /** Through the async context of a body that it runs, as `measure` does. */
  | "body"
  /** Through the async context of the code that began it. */
  | "caller"
  /** From any code. For what begins in one callback and ends in another, where no context carries it. */
  | "process";

/** For a feature that follows a section while it is open. */
export interface SpanObserver {
  beforeEnd(): void;
  afterEnd(span: Span): void;
}

/** One section, open or ended. Async contexts hold on to it, so it must not refer to its profiler. */
export class Span {
  isEnded = false;
  /** Null until it has ended and its figures have been fetched. Those of an automatic section never are. */
  reading: Reading | null = null;
  conditions: Conditions | null = null;
  /** The sampler's id for it. Null for one that is only timed. */
  id: number | null = null;
  /** On the sampler's clock; for one that is only timed, on that of `nowMs`. */
  startSeconds = Number.NaN;
  endSeconds = Number.NaN;
  seconds = Number.NaN;
  /** For how long the GPU kept its edges waiting. NaN where it is not among the sample that waits. */
  waitSeconds = Number.NaN;
  /** Its path as it began. */
  readonly firstPath: Path;
  /** Live tensors at its start. Null where their growth is not to be followed. */
  tensorsAtStart: { count: number; bytes: number } | null = null;
  observer: SpanObserver | null = null;
  /** For a top-level section whose name becomes known only while it is open. */
  nameNow: (() => string) | null = null;
  /** Of a request's section: when the request came, by `nowMs`. */
  arrivedMs: number | null = null;
  /** It is one call that holds up the thread, so no other code runs while it is open. */
  holdsThread = false;
  /** It turned out to be no section. */
  isDiscarded = false;
  /** False for one that a section of another profiler stands for. */
  isRecorded = true;
  /** It was ended as a `using` block is. */
  isDisposed = false;

  /** The section of the same reach that was innermost when it began, and that is so again once it has ended. */
  outer: Span | null = null;
  /** Its neighbours among the open sections, in order of start. */
  previous: Span | null = null;
  next: Span | null = null;

  constructor(
    /** It rises across all profilers of the thread. */
    readonly serial: number,
    readonly name: string,
    readonly reach: Reach,
    public path: Path,
    public parent: Span | null,
    /** The parent is a guess, which the order of their ends may yet correct. */
    readonly isPresumed: boolean,
  ) {
    this.firstPath = path;
  }
}
