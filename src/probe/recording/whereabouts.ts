// Which section and step a job is in, for when it dies. By the time that Node calls an error uncaught, the sections that it
// came from have ended, so they are remembered.
import { nowMs } from "../../base/clock.js";
import { undoAll } from "../../base/intercept.js";
import type { Undo } from "../../base/listeners.js";
import type { Site } from "../../base/sources/site.js";
import { unwinding } from "../../base/unwinding.js";
import { BETWEEN_STEPS } from "../../format/format.js";
import type { RecordedPlace } from "../../format/records.js";
import type { Path } from "../sections/paths.js";
import type { Sections } from "../sections/sections.js";
import { Span } from "../sections/span.js";
import { threadEdges } from "../sections/thread-edges.js";
import { rationedCapture } from "../stacks/call-site.js";
import type { LastStateFile } from "./last-state-file.js";

// Time for the job to clean up after an error, and for an error to get from a `using` block to the top.
const THROWN_MS = 1000;
const DISPOSED_MS = 100;

const affordableSite = rationedCapture(0.002);

export class Whereabouts {
  #step: number | undefined;
  #stepPath: Path | null = null;
  #thrown: { span: Span; ms: number; site: Site | null } | null = null;
  /** The first to end of the latest `using` blocks, which do not tell whether an error left them. */
  #disposed: Span | null = null;
  #disposedMs = 0;
  readonly #undos: Undo[];

  constructor(
    private readonly sections: Sections,
    private readonly file: LastStateFile | null,
    private readonly clockLeadSeconds: number,
  ) {
    this.#undos = [
      threadEdges.add((span, isBegin, owner) => {
        if (owner !== sections.open || !span.isRecorded) return;
        if (isBegin) this.#began(span);
        else this.#ended(span);
      }),
      unwinding.add((section) => this.#noteThrow(section)),
    ];
  }

  noteStep(step: number): void {
    this.#step = step;
    this.file?.setStep(step);
  }

  /** Of the code that runs now. */
  now(): RecordedPlace {
    return this.#placeOf(this.sections.open.newest, "in");
  }

  /** Of what made the job fail just now, with the user's line where an error was seen to leave a section. */
  ofFailure(): { place: RecordedPlace; site: Site | null } {
    const thrown = this.#recentThrow;
    if (thrown) return { place: this.#placeOf(thrown.span, "in"), site: thrown.site };
    const disposed = nowMs() - this.#disposedMs < DISPOSED_MS ? this.#disposed : null;
    return { place: disposed ? this.#placeOf(disposed, "inOrAfter") : this.now(), site: null };
  }

  stop(): void {
    undoAll(this.#undos);
    this.file?.remove();
  }

  get #recentThrow() {
    return this.#thrown && nowMs() - this.#thrown.ms < THROWN_MS ? this.#thrown : null;
  }

  #placeOf(span: Span | null, relation: RecordedPlace["relation"]): RecordedPlace {
    const steps = this.#stepPath;
    const repeat = steps ? { path: steps.text, count: steps.begun } : undefined;
    return { path: span?.path.text ?? null, relation, repeat, step: this.#step };
  }

  #began(span: Span): void {
    const { path } = span;
    if (path.isStep) this.#stepPath = path;
    this.#disposed = null;
    // The job has caught the error, and goes on.
    if (this.#thrown && span.name !== BETWEEN_STEPS) this.#thrown = null;
  }

  #ended(span: Span): void {
    if (!span.isDisposed) return;
    const endMs = 1000 * (span.startSeconds + span.seconds - this.clockLeadSeconds);
    if (!this.#disposed || endMs - this.#disposedMs >= DISPOSED_MS) this.#disposed = span;
    this.#disposedMs = endMs;
  }

  #noteThrow(section: object | undefined): void {
    const span = section instanceof Span && this.sections.has(section) ? section : this.sections.open.newest;
    // An error that has left an inner section is still on its way.
    if (span && !this.#recentThrow) this.#thrown = { span, ms: nowMs(), site: affordableSite() ?? null };
  }
}
