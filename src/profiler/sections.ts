// Opens and ends sections, and decides which one lies inside which.

import type { ModelLike, TensorWatch } from "../adapters/framework.js";
import { framework } from "../adapters/index.js";
import { NO_PATH, type Reading, TENSOR_BYTES } from "../addon/reading.js";
import { aBoolean, anObject, checkOptions } from "../base/arguments.js";
import type { Warn } from "../base/logger.js";
import { isPromiseLike } from "../base/settling.js";
import { formatCount } from "../base/units.js";
import { type Census, takeCensus } from "../memory/census.js";
import { GrowthWatch } from "../memory/growth-watch.js";
import { recordOps } from "../model/op-records.js";
import { type OpProfile, OpRecorder } from "../model/ops.js";
import type { Meter } from "./meter.js";
import { type Path, Paths } from "./paths.js";
import type { Recording } from "./recording.js";
import { type Conditions, REASONS, type Summary, summarize } from "./summary.js";

const MAX_OPEN_SECTIONS = 50_000;
// Deeper than this is concurrency, not nesting, and would make an edge cost more as more sections are open.
const MAX_PRESUMED_DEPTH = 64;
const UNMEASURED = -1;

export interface SectionOptions {
  /** Remember which tensors are alive when their bytes are highest, for `peakCensus()`. */
  peakCensus?: boolean;
  /** Time every kernel, for `ops()`. This slows the section down. */
  ops?: boolean;
  /** With `ops`; needed for layer names only where tfjs is part of a bundle. */
  model?: ModelLike;
}

/** A span of the run. `using` ends it, also when its block throws. */
export interface Section extends Disposable {
  readonly name: string;
  /** Ends it, the first time, and gives its figures. */
  end(): Summary;
  /** The figures so far, or the final ones once it has ended. */
  summary(): Summary;
  /** A section inside this one, whatever else is open: for concurrent code. */
  section(name: string, options?: SectionOptions): Section;
  /** What was alive at its highest memory. Null without the option `peakCensus`, or without tfjs. */
  peakCensus(): Census | null;
  /** Its op and layer table. Null without the option `ops`, or without tfjs. */
  ops(): OpProfile | null;
}

export class OpenSection implements Section {
  // Open sections, in order of start.
  previous: OpenSection | null = null;
  next: OpenSection | null = null;
  /** The turn of the event loop in which it returned a promise to `measure`. */
  suspendedIn = -1;
  reading: Reading | null = null;
  conditions: Conditions | null = null;
  window = UNMEASURED;
  unmeasuredSince = 0;
  // Live tensors at its start. NaN where their growth is not followed.
  tensorCount = Number.NaN;
  tensorBytes = Number.NaN;
  peak: ReturnType<TensorWatch["watchPeak"]> = null;
  opRecorder: OpRecorder | null = null;

  constructor(
    private readonly owner: Sections,
    readonly name: string,
    public path: Path,
    public parent: OpenSection | null,
    /** The parent is a guess, from what was open when it began. */
    readonly presumed: boolean,
  ) {}

  end(): Summary {
    this.owner.end(this);
    return this.summary();
  }

  summary(): Summary {
    const reading = this.reading ?? this.owner.peek(this);
    return summarize(this.path.text, reading, this.conditions ?? this.owner.meter.conditions);
  }

  section(name: string, options?: SectionOptions): Section {
    return this.owner.begin(name, this, options);
  }

  peakCensus(): Census | null {
    return this.peak && takeCensus(`peak of ${this.path.text}`, this.peak.list(), null);
  }

  ops(): OpProfile | null {
    return framework.describe() && (this.opRecorder?.result() ?? null);
  }

  [Symbol.dispose](): void {
    this.owner.end(this);
  }
}

export class Sections {
  readonly paths: Paths;
  recording: Recording | null = null;
  #newest: OpenSection | null = null;
  #openCount = 0;
  #stopped = false;
  #turn = 0;
  #turnIsWatched = false;

  constructor(
    readonly meter: Meter,
    readonly warn: Warn,
    readonly tracesLeaks: boolean,
  ) {
    this.paths = new Paths(warn);
  }

  begin(name: string, explicitParent: OpenSection | null, options?: SectionOptions): OpenSection {
    if (options !== undefined)
      checkOptions("section", options, { peakCensus: aBoolean, ops: aBoolean, model: anObject });
    const parent = explicitParent ?? this.#presumeParent(name);
    const path = this.paths.child(parent?.path ?? this.paths.root, name);
    const section = new OpenSection(this, name, path, parent, !explicitParent);
    if (this.#stopped || this.#openCount >= MAX_OPEN_SECTIONS) return this.#leaveUnmeasured(section);
    section.previous = this.#newest;
    if (this.#newest) this.#newest.next = section;
    this.#newest = section;
    this.#openCount++;
    section.tensorCount = this.meter.tensors.count;
    section.tensorBytes = this.meter.exchange[TENSOR_BYTES] as number;
    if (options?.peakCensus) section.peak = this.meter.tensors.watchPeak();
    section.window = this.meter.begin(path.id, this.meter.syncs);
    if (options?.ops) section.opRecorder = new OpRecorder(() => this.meter.waitForDevice(), options.model);
    return section;
  }

  peek(section: OpenSection): Reading {
    if (section.window === UNMEASURED) return [performance.now() / 1000 - section.unmeasuredSince];
    return this.meter.peek(section.window, false);
  }

  /** One that is not `counted` leaves no trace in the totals or the run file. */
  end(section: OpenSection, sync = this.meter.syncs, counted = true): void {
    if (section.reading) return;
    if (section.window === UNMEASURED) {
      section.reading = this.peek(section);
      return;
    }
    section.opRecorder?.stop();
    this.#settle(section);
    const { previous, next } = section;
    if (previous) previous.next = next;
    if (next) next.previous = previous;
    else this.#newest = previous;
    section.previous = section.next = null;
    this.#openCount--;
    section.reading = this.meter.end(section.window, counted ? section.path.id : NO_PATH, sync);
    section.conditions = this.meter.conditions;
    if (counted && !Number.isNaN(section.tensorCount)) this.#noteTensors(section);
    if (section.opRecorder) recordOps(section.path.text, section.opRecorder);
    this.recording?.tick();
  }

  measure<T>(name: string, body: (section: Section) => T): T {
    const section = this.begin(name, null);
    this.#watchTurn();
    let pending = false;
    try {
      const result = body(section);
      if (!isPromiseLike(result)) return result;
      pending = true;
      // What the caller does next, in this same turn, is not part of the body.
      section.suspendedIn = this.#turn;
      return Promise.resolve(result).finally(() => this.end(section)) as T;
    } finally {
      if (!pending) this.end(section);
    }
  }

  /** Ends what is open. Later sections give their duration only. */
  stop(): void {
    while (this.#newest) this.end(this.#newest, false);
    this.#stopped = true;
  }

  /** The newest open section, unless one of this name is open: that is a sibling in another task. */
  #presumeParent(name: string): OpenSection | null {
    let parent = this.#newest;
    for (let tries = 0; parent?.suspendedIn === this.#turn; tries++) {
      parent = tries < MAX_PRESUMED_DEPTH ? parent.previous : null;
    }
    if (!parent) return null;
    this.#settle(parent);
    for (let outer: OpenSection | null = parent; outer; outer = outer.parent) {
      if (outer.name === name && !outer.reading) return outer.parent;
    }
    return parent.path.depth < MAX_PRESUMED_DEPTH ? parent : parent.parent;
  }

  /** A section that outlives its presumed parent merely overlapped it, and moves out. */
  #settle(section: OpenSection): void {
    if (!section.presumed) return;
    while (section.parent?.reading) section.parent = section.parent.parent;
    if (section.parent) this.#settle(section.parent);
    const parentPath = section.parent?.path ?? this.paths.root;
    if (section.path.parent !== parentPath) section.path = this.paths.child(parentPath, section.name);
  }

  #noteTensors(section: OpenSection): void {
    const { tensors, exchange } = this.meter;
    const { path, peak, tensorCount, tensorBytes } = section;
    path.growth ??= new GrowthWatch(tensors, this.tracesLeaks, tensorCount, tensorBytes);
    path.growth.addRepeat(tensorCount, tensors.count, exchange[TENSOR_BYTES] as number);
    if (!peak) return;
    const atPeak = peak.list();
    peak.stop();
    section.peak = { ...peak, list: () => atPeak };
  }

  #watchTurn(): void {
    if (this.#turnIsWatched) return;
    this.#turnIsWatched = true;
    queueMicrotask(() => {
      this.#turn++;
      this.#turnIsWatched = false;
    });
  }

  #leaveUnmeasured(section: OpenSection): OpenSection {
    const reason = this.#stopped
      ? REASONS.stopped
      : `More than ${formatCount(MAX_OPEN_SECTIONS)} sections are open, so new ones are only timed. End each with \`using\` or end().`;
    if (!this.#stopped) this.warn("open sections", reason);
    section.unmeasuredSince = performance.now() / 1000;
    section.conditions = { ...this.meter.conditions, samplerError: reason };
    return section;
  }
}
