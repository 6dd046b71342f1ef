// Begins and ends sections. An edge is only noted; its figures reach the totals of its path later, in batches.

import { nowMs } from "../../base/clock.js";
import { Listeners, type Undo } from "../../base/listeners.js";
import type { Warn } from "../../base/logger.js";
import { formatCount, toNanosecond } from "../../base/units.js";
import { REASONS } from "../../figures/grades.js";
import { durationOnly, type Reading } from "../../figures/reading.js";
import { type Summary, summarize } from "../../figures/summary.js";
import { frameworks } from "../adapters/frameworks.js";
import { NO_PATH, WAIT } from "../addon/exchange.js";
import type { Receiver } from "../addon/sampler.js";
import type { Sampling } from "../sampling/sampling.js";
import { AutomaticSections } from "./automatic-sections.js";
import type { Nesting } from "./nesting.js";
import { OpenSections } from "./open-sections.js";
import type { Path, Paths } from "./paths.js";
import { noteWaits, skipsWait } from "./sampled-waits.js";
import { type Reach, Span } from "./span.js";
import { nextSerial, threadEdges, threadTurns } from "./thread-edges.js";

const MAX_OPEN_SECTIONS = 50_000;
const TURN_SECONDS = 0.025;

export interface BeginOptions {
  holdsThread?: boolean;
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

function addToTotals(reading: Reading, span: Span): void {
  span.reading = reading;
  span.path.totals.add(reading);
}

const joined =
  (first: Receiver<Span> | null, others: Listeners<[Reading, Span]>): Receiver<Span> =>
  (reading, span) => {
    first?.(reading, span);
    others.emit(reading, span);
  };

export class Sections {
  /** Told of each section that counts, as it ends. It has no reading yet. */
  readonly ended = new Listeners<[Span]>();
  readonly open = new OpenSections();
  readonly #automatic: AutomaticSections | null;
  /** By a section's name: whether the first of that name began in a callback of the framework's training loop. */
  readonly #beginsInCallback = new Map<string, boolean>();
  /** The sampler holds it, so it must not keep a profiler that does not record from being collected. */
  #receiver: Receiver<Span> | null;
  readonly #receivers = new Listeners<[Reading, Span]>();
  #turnDueSeconds = 0;
  #stopped = false;

  constructor(
    private readonly sampling: Sampling,
    private readonly paths: Paths,
    private readonly nesting: Nesting,
    private readonly warn: Warn,
    isAutomatic: boolean,
  ) {
    this.#automatic = isAutomatic ? new AutomaticSections(paths) : null;
    // Nobody can ask the automatic profiler for figures. The report sums them up from its file.
    this.#receiver = isAutomatic ? null : addToTotals;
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
    if (this.#stopped || this.open.count >= MAX_OPEN_SECTIONS) return this.#timeOnly(span);

    span.holdsThread = options?.holdsThread ?? false;
    this.open.add(span);
    if (!options?.isUnwritten) path.begun++;
    nesting.enter(span);
    this.#automatic?.began(span, inJob?.repeatsJobs ?? false);
    const { count } = sampling.tensors;
    if (count >= 0 && !options?.holdsTensors) span.tensorsAtStart = { count, bytes: sampling.sampler.tensorBytes };
    span.isRecorded = !inJob?.repeatsJobs && !options?.isUnwritten;
    let { wait } = sampling;
    if (wait !== WAIT.none && this.#automatic && skipsWait(path)) wait = WAIT.skipped;
    span.id = sampling.begin(span.isRecorded ? path.id : NO_PATH, path.begun, wait);
    span.startSeconds = sampling.edgeSeconds - (options?.earlierSeconds ?? 0);
    if (wait !== WAIT.skipped) span.waitSeconds = sampling.edgeWaitSeconds;
    if (options?.earlierSeconds) sampling.sampler.backdate(span.id, options.earlierSeconds);
    threadEdges.emit(span, true, this.open);
    return span;
  }

  /** Runs `body` inside a section of the reach `body`. */
  runInside<A, T>(span: Span, body: (argument: A) => T, argument: A): T {
    return this.nesting.runInside(span, body, argument);
  }

  /** Does nothing the second time. Gives its seconds. */
  end(span: Span): number {
    if (!span.isEnded) this.#end(span, true, !this.#automatic?.isJobsToo(span));
    return span.seconds;
  }

  /** Ends a section that turned out to be none, and leaves no trace of it in the totals or the run file. */
  discard(span: Span): void {
    if (span.isEnded) return;
    span.isDiscarded = true;
    this.#end(span, false, false);
  }

  /** The figures so far, or the final ones once it has ended. */
  summarize(span: Span): Summary {
    const early = span.isEnded && !span.reading ? this.sampling.sampler.peekEnded(span.endSeconds) : null;
    const reading =
      early ?? span.reading ?? (span.id === null ? this.#durationOf(span) : this.sampling.peek(span.id, WAIT.none));
    return summarize(span.path.text, reading, span.conditions ?? this.sampling.conditions);
  }

  /** Has `receiver` given the reading of each section that ends from now on. It must not call the sampler. */
  addReceiver(receiver: Receiver<Span>): Undo {
    const receivers = this.#receivers;
    this.#receiver = joined(this.#automatic ? null : addToTotals, receivers);
    return receivers.add(receiver);
  }

  /** Has the end of the next section give a turn, for something that a kill must not lose. */
  hurryTurn(): void {
    this.#turnDueSeconds = 0;
  }

  /** Ends what is open. Later sections give their duration only. */
  stop(): void {
    while (this.open.newest) this.#end(this.open.newest, false, true);
    this.#stopped = true;
  }

  #end(span: Span, waits: boolean, isCounted: boolean): void {
    const { sampling, nesting } = this;
    if (span.id === null) {
      span.reading = this.#durationOf(span);
      span.seconds = span.reading.seconds;
      span.isEnded = true;
      return;
    }
    span.observer?.beforeEnd();
    nesting.settle(span, this.paths);
    this.open.remove(span);

    let wait = waits ? sampling.wait : WAIT.none;
    if (wait !== WAIT.none && Number.isNaN(span.waitSeconds)) wait = WAIT.skipped;
    const path = isCounted && span.isRecorded ? span.path.id : NO_PATH;
    sampling.end(span.id, path, wait, isCounted ? this.#receiver : null, span);
    const { edgeSeconds, edgeWaitSeconds } = sampling;
    span.isEnded = true;
    span.endSeconds = edgeSeconds;
    span.seconds = toNanosecond(edgeSeconds - span.startSeconds);
    span.conditions = sampling.conditions;
    span.waitSeconds += edgeWaitSeconds;
    if (wait > WAIT.skipped) noteWaits(span);
    nesting.leave(span);
    span.observer?.afterEnd(span);
    span.observer = null;
    threadEdges.emit(span, false, this.open);
    if (isCounted) this.ended.emit(span);
    if (edgeSeconds < this.#turnDueSeconds) return;
    this.#turnDueSeconds = edgeSeconds + TURN_SECONDS;
    threadTurns.emit();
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
    return durationOnly(nowMs() / 1000 - span.startSeconds);
  }

  #timeOnly(span: Span): Span {
    const reason = this.#stopped
      ? REASONS.stopped
      : `More than ${formatCount(MAX_OPEN_SECTIONS)} sections are open, so new ones are only timed. End each with \`using\` or end().`;
    if (!this.#stopped) this.warn("open sections", reason);
    span.startSeconds = nowMs() / 1000;
    span.conditions = { ...this.sampling.conditions, samplerError: reason };
    return span;
  }
}
