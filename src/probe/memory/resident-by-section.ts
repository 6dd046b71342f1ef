// While native memory is suspected to leak: the section across which resident memory rises.
import type { Undo } from "../../base/listeners.js";
import type { Path } from "../sections/paths.js";
import type { Span } from "../sections/span.js";
import { threadEdges } from "../sections/thread-edges.js";

// Each edge reads /proc.
const MAX_EDGES = 4000;
const MIN_REPEATS = 5;
const MIN_RISE_BYTES = 2 ** 22;
// A warm-up rises in fits and starts. Reading stops where so many edges pass with too little rise ever to name a section.
const CHECKED_EDGES = 250;
const MIN_CHECKED_RISE_BYTES = (MIN_RISE_BYTES * CHECKED_EDGES) / MAX_EDGES / 2;

export class ResidentBySection {
  readonly #atStart = new WeakMap<Span, number>();
  readonly #rises = new Map<Path, { bytes: number; count: number }>();
  readonly #stop: Undo;
  #edges = 0;
  #first = 0;
  #last = 0;
  #checked = 0;

  constructor() {
    this.#stop = threadEdges.add((span, isBegin) => {
      this.#last = process.memoryUsage.rss();
      this.#first ||= this.#last;
      if (++this.#edges % CHECKED_EDGES === 0) {
        const hasRisen = this.#last - (this.#checked || this.#first) >= MIN_CHECKED_RISE_BYTES;
        this.#checked = this.#last;
        if (!hasRisen || this.#edges >= MAX_EDGES) this.#stop();
      }
      if (isBegin) this.#atStart.set(span, this.#last);
      else if (this.#atStart.has(span) && !span.isDiscarded) this.#add(span);
    });
  }

  /** The innermost repeated section whose rise is about that of the whole time. What it hands on to the next is more. */
  stop(): string | null {
    this.#stop();
    const total = this.#last - this.#first;
    const fits = [...this.#rises].filter(
      ([, { bytes, count }]) => count >= MIN_REPEATS && total >= MIN_RISE_BYTES && Math.abs(bytes / total - 1) < 0.3,
    );
    const [innermost, ...others] = fits.map(([path]) => path).sort((a, b) => b.depth - a.depth);
    const isOnly = others.every(({ text }) => `${innermost?.text}/`.startsWith(`${text}/`));
    return innermost && isOnly ? innermost.text : null;
  }

  #add(span: Span): void {
    const { bytes, count } = this.#rises.get(span.path) ?? { bytes: 0, count: 0 };
    this.#rises.set(span.path, { bytes: bytes + this.#last - (this.#atStart.get(span) as number), count: count + 1 });
  }
}
