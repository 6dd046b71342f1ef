// Begins and ends sections, and adds each to the totals of its path.

import { nowMs } from "../../base/clock.js";
import { Listeners } from "../../base/listeners.js";
import type { Warn } from "../../base/logger.js";
import { formatCount } from "../../base/units.js";
import { REASONS } from "../../figures/grades.js";
import { durationOnly } from "../../figures/reading.js";
import { type Summary, summarize } from "../../figures/summary.js";
import { frameworks } from "../adapters/frameworks.js";
import type { Sampling } from "../sampling/sampling.js";
import { AutomaticSections } from "./automatic-sections.js";
import type { Nesting } from "./nesting.js";
import type { Path, Paths } from "./paths.js";
import { type Reach, Span } from "./span.js";
import { nextSerial, threadEdges } from "./thread-edges.js";

const MAX_OPEN_SECTIONS = 50_000;

export interface BeginOptions {
  /** Default: the innermost open section of the calling code. */
  parent?: Span | null;
  /** The framework frees nothing until its caller is done, so growth across its repeats is no leak. */
  holdsTensors?: boolean;
  /** It really began this long ago, before the profiler did. */
  earlierSeconds?: number;
  /** It lies inside no other, whatever is open. */
  isTopLevel?: boolean;
  /** It counts in the totals, but another profiler writes it to the run. */
  isUnwritten?: boolean;
}

export class Sections {
  /** Told of each section that has been added to its path's totals. */
  readonly ended = new Listeners<[Span]>();
  /** Stands for this profiler in `threadEdges`, whose listeners must not keep it from being collected. */
  readonly owner = {};
  readonly #automatic: AutomaticSections | null;
  /** By a section's name: whether the first of that name began in a callback of the framework's training loop. */
  readonly #beginsInCallback = new Map<string, boolean>();
  #newest: Span | null = null;
  #openCount = 0;
  #stopped = false;

  constructor(
    private readonly sampling: Sampling,
    private readonly paths: Paths,
    private readonly nesting: Nesting,
    private readonly warn: Warn,
    isAutomatic: boolean,
  ) {
    this.#automatic = isAutomatic ? new AutomaticSections(paths) : null;
  }

  /** The open section that began last. */
  get newest(): Span | null {
    return this.#newest;
  }

  /** Whether it is this profiler's. */
  has(span: Span): boolean {
    return this.paths.find(span.path.names) === span.path;
  }

  begin(name: string, reach: Reach, options?: BeginOptions): Span {
    const { sampling, paths, nesting } = this;
    const named = options?.parent ?? null;
    const isPlaced = named !== null || options?.isTopLevel;
    const { parent, isPresumed } = isPlaced ? { parent: named, isPresumed: false } : nesting.place(name, paths);
    const inJob = isPlaced ? null : this.#automatic?.pathInJob(name, parent);
    const path = inJob?.path ?? paths.child(parent?.path ?? paths.root, name);
    const wider = reach === "caller" && this.#isInCallback(path) ? "process" : reach;
    const span = new Span(nextSerial(), name, wider, path, inJob ? null : parent, isPresumed);
    if (this.#stopped || this.#openCount >= MAX_OPEN_SECTIONS) return this.#timeOnly(span);

    span.previous = this.#newest;
    if (this.#newest) this.#newest.next = span;
    this.#newest = span;
    this.#openCount++;
    if (!options?.isUnwritten) path.begun++;
    nesting.enter(span);
    this.#automatic?.began(span, inJob?.repeatsJobs ?? false);
    const { count } = sampling.tensors;
    if (count >= 0 && !options?.holdsTensors) span.tensorsAtStart = { count, bytes: sampling.sampler.tensorBytes };
    span.isRecorded = !inJob?.repeatsJobs && !options?.isUnwritten;
    span.id = sampling.begin(span.isRecorded ? path.id : null, sampling.wait);
    if (options?.earlierSeconds) {
      span.earlierSeconds = options.earlierSeconds;
      sampling.sampler.backdate(span.id, span.earlierSeconds);
    }
    threadEdges.emit(span, true, this.owner);
    return span;
  }

  /** Runs `body` inside a section of the reach `body`. */
  runInside<A, T>(span: Span, body: (argument: A) => T, argument: A): T {
    return this.nesting.runInside(span, body, argument);
  }

  /** Does nothing the second time. Gives its seconds. */
  end(span: Span): number {
    if (!span.reading) this.#end(span, true, !this.#automatic?.isJobsToo(span));
    return span.reading?.seconds as number;
  }

  /** Ends a section that turned out to be none, and leaves no trace of it in the totals or the run file. */
  discard(span: Span): void {
    if (span.reading) return;
    span.isDiscarded = true;
    this.#end(span, false, false);
  }

  /** The figures so far, or the final ones once it has ended. */
  summarize(span: Span): Summary {
    const reading = span.reading ?? (span.id === null ? this.#durationOf(span) : this.sampling.peek(span.id, "none"));
    return summarize(span.path.text, reading, span.conditions ?? this.sampling.conditions);
  }

  /** Ends what is open. Later sections give their duration only. */
  stop(): void {
    while (this.#newest) this.#end(this.#newest, false, true);
    this.#stopped = true;
  }

  #end(span: Span, waits: boolean, isCounted: boolean): void {
    const { sampling, nesting } = this;
    if (span.id === null) {
      span.reading = this.#durationOf(span);
      return;
    }
    span.observer?.beforeEnd();
    nesting.settle(span, this.paths);
    const { previous, next } = span;
    if (previous) previous.next = next;
    if (next) next.previous = previous;
    else this.#newest = previous;
    span.previous = span.next = null;
    this.#openCount--;

    const isWritten = isCounted && span.isRecorded;
    const reading = sampling.end(span.id, isWritten ? span.path.id : null, waits ? sampling.wait : "none");
    span.reading = reading;
    span.conditions = sampling.conditions;
    nesting.leave(span);
    // Nobody can ask the automatic profiler for totals. The report sums them up from its file.
    if (isCounted && !this.#automatic) span.path.totals.add(reading);
    span.observer?.afterEnd(span);
    span.observer = null;
    threadEdges.emit(span, false, this.owner);
    if (isCounted) this.ended.emit(span);
  }

  #isInCallback({ name }: Path): boolean {
    let known = this.#beginsInCallback.get(name);
    if (known === undefined) {
      known = frameworks.isInTrainingCallback();
      this.#beginsInCallback.set(name, known);
    }
    return known;
  }

  #durationOf(span: Span) {
    return durationOnly((nowMs() - span.startMs) / 1000);
  }

  #timeOnly(span: Span): Span {
    const reason = this.#stopped
      ? REASONS.stopped
      : `More than ${formatCount(MAX_OPEN_SECTIONS)} sections are open, so new ones are only timed. End each with \`using\` or end().`;
    if (!this.#stopped) this.warn("open sections", reason);
    span.startMs = nowMs();
    span.conditions = { ...this.sampling.conditions, samplerError: reason };
    return span;
  }
}
