// Fits the sections that `tensorglass run` adds to those of the job's own profilers: they go inside the job's, and one
// that the job has too is left out.

import { jobsRecorders } from "../recording/recorders.js";
import type { Path, Paths } from "./paths.js";
import type { Span } from "./span.js";

interface Fit {
  /** The job's section that was innermost when it began. */
  around: object | undefined;
  /** How many the job had begun on its path by then. Null for one that only repeats the section around it. */
  begunByJob: number | null;
}

function countBegunByJob(path: Path): number {
  const recorders = jobsRecorders();
  return recorders.length === 0 ? 0 : recorders.reduce((count, each) => count + each.countBegun(path.names), 0);
}

export class AutomaticSections {
  /** A section that began while the job had no profiler has none. */
  readonly #fits = new WeakMap<Span, Fit>();
  #hasFits = false;

  constructor(private readonly paths: Paths) {}

  /**
   * Null where the section goes under `parent`, as it would without the job's. `repeatsJobs` says that the job's
   * section has its name, as in `measure("predict", () => model.predict(x))`.
   */
  pathInJob(name: string, parent: Span | null): { path: Path; repeatsJobs: boolean } | null {
    const around = jobsRecorders().length === 0 ? null : this.#around();
    if (!around || (parent && this.#fits.get(parent)?.around === around.section)) return null;
    const outer = around.names.reduce((path, each) => this.paths.child(path, each), this.paths.root);
    const repeatsJobs = outer.name === name;
    return { path: repeatsJobs ? outer : this.paths.child(outer, name), repeatsJobs };
  }

  began(span: Span, repeatsJobs: boolean): void {
    if (jobsRecorders().length === 0) return;
    this.#hasFits = true;
    this.#fits.set(span, {
      around: this.#around()?.section,
      begunByJob: repeatsJobs ? null : countBegunByJob(span.path),
    });
  }

  /** Also true where the job has begun one of the same path meanwhile, as a callback of its own does. */
  isJobsToo(span: Span): boolean {
    const fit = this.#hasFits ? this.#fits.get(span) : undefined;
    const begun = fit ? fit.begunByJob : 0;
    return begun === null || countBegunByJob(span.path) > begun;
  }

  #around() {
    return jobsRecorders().reduce<{ section: object; names: string[] } | null>(
      (found, recorder) => recorder.innermost() ?? found,
      null,
    );
  }
}
