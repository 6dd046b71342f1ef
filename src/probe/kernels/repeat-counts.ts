// The repeats of each section, inside the windows of sampled tracing and outside them.

import type { Path } from "../sections/paths.js";
import type { Span } from "../sections/span.js";

interface Repeats {
  count: number;
  seconds: number;
}

export interface PathRepeats {
  path: Path;
  all: Repeats;
  /** Those that lay inside a window that counts, and those inside the window that is open. */
  traced: Repeats;
  inWindow: Repeats;
  /** Windows have cut through a repeat of it, so its traced work is of no whole number of them. */
  isCut: boolean;
  /** How many steps and runs of models had ended when it last did. */
  unitsAtLastEnd: number;
}

const none = (): Repeats => ({ count: 0, seconds: 0 });

function add(sum: Repeats, count: number, seconds: number): void {
  sum.count += count;
  sum.seconds += seconds;
}

export class RepeatCounts {
  /** By the text of their path. */
  readonly paths = new Map<string, PathRepeats>();

  of(path: Path): PathRepeats {
    let known = this.paths.get(path.text);
    if (!known) {
      known = { path, all: none(), traced: none(), inWindow: none(), isCut: false, unitsAtLastEnd: 0 };
      this.paths.set(path.text, known);
    }
    return known;
  }

  add({ path, seconds }: Span, isInWindow: boolean): PathRepeats {
    const repeats = this.of(path);
    add(repeats.all, 1, seconds);
    if (isInWindow) add(repeats.inWindow, 1, seconds);
    return repeats;
  }

  /** `around` are the sections that were open at the window's edges. */
  endWindow(around: Path[] | null): void {
    for (const path of around ?? []) this.of(path).isCut = true;
    for (const repeats of this.paths.values()) {
      if (around) add(repeats.traced, repeats.inWindow.count, repeats.inWindow.seconds);
      repeats.inWindow = none();
    }
  }
}
