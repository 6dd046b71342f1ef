// A section as its user holds it.

import { aBoolean, anObject, checkOptions } from "../../base/arguments.js";
import { isPromiseLike } from "../../base/settling.js";
import { unwinding } from "../../base/unwinding.js";
import type { Summary } from "../../figures/summary.js";
import type { LiveTensors, ModelLike } from "../../probe/adapters/adapter-types.js";
import { reportsKernels } from "../../probe/adapters/framework-kernels.js";
import type { Core } from "../../probe/core.js";
import { type Census, takeCensus } from "../../probe/memory/census.js";
import { type OpProfile, OpRecorder } from "../../probe/model/op-recorder.js";
import { recordOps } from "../../probe/model/op-records.js";
import type { Span } from "../../probe/sections/span.js";
import { withDeviceTime } from "./device-time.js";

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
  /** A section inside this one, whatever else is open. */
  section(name: string, options?: SectionOptions): Section;
  /** What was alive at its highest memory. Null without the option `peakCensus`, or without tfjs. */
  peakCensus(): Census | null;
  /** Its op and layer table. Null without the option `ops`, or without tfjs. */
  ops(): OpProfile | null;
}

class UserSection implements Section {
  readonly #core: Core;
  readonly #span: Span;
  #atPeak: (() => LiveTensors) | null = null;
  #ops: OpRecorder | null = null;

  constructor(core: Core, span: Span, options?: SectionOptions) {
    this.#core = core;
    this.#span = span;
    if (options && span.id !== null) this.#observe(options);
  }

  get name(): string {
    return this.#span.name;
  }

  end(): Summary {
    this.#core.sections.end(this.#span);
    return this.summary();
  }

  summary(): Summary {
    return withDeviceTime(this.#core.sections.summarize(this.#span), this.#core);
  }

  section(name: string, options?: SectionOptions): Section {
    return beginSection(this.#core, name, options, this.#span);
  }

  peakCensus(): Census | null {
    return this.#atPeak && takeCensus(`peak of ${this.#span.path.text}`, this.#atPeak(), null);
  }

  ops(): OpProfile | null {
    return reportsKernels() ? (this.#ops?.result() ?? null) : null;
  }

  [Symbol.dispose](): void {
    this.#span.isDisposed = true;
    this.#core.sections.end(this.#span);
  }

  #observe({ peakCensus, ops, model }: SectionOptions): void {
    const peak = peakCensus ? this.#core.tensors.watchPeak() : null;
    const recorder = ops ? new OpRecorder(() => this.#core.waitForDevice(), model) : null;
    if (!peak && !recorder) return;
    this.#atPeak = peak?.list ?? null;
    this.#ops = recorder;
    this.#span.observer = {
      beforeEnd: () => recorder?.stop(),
      afterEnd: ({ path }) => {
        if (recorder) recordOps(path.text, recorder);
        if (!peak) return;
        const atPeak = peak.list();
        peak.stop();
        this.#atPeak = () => atPeak;
      },
    };
  }
}

export function beginSection(core: Core, name: string, options: SectionOptions | undefined, parent?: Span): Section {
  if (options !== undefined) checkOptions("section", options, { peakCensus: aBoolean, ops: aBoolean, model: anObject });
  return new UserSection(core, core.sections.begin(name, "caller", parent && { parent }), options);
}

export function measureSection<T>(core: Core, name: string, body: (section: Section) => T): T {
  const { sections } = core;
  const span = sections.begin(name, "body");
  let outcome: "thrown" | "returned" | "pending" = "thrown";
  try {
    const result = sections.runInside<Section, T>(span, body, new UserSection(core, span));
    outcome = isPromiseLike(result) ? "pending" : "returned";
    if (outcome === "returned") return result;
    const promise = Promise.resolve(result);
    if (!unwinding.isEmpty) promise.catch(() => unwinding.emit(span));
    // Through `core`, which must outlive the section.
    return promise.finally(() => core.sections.end(span)) as T;
  } finally {
    if (outcome === "thrown") unwinding.emit(span);
    if (outcome !== "pending") sections.end(span);
  }
}
