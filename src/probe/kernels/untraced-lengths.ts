// How long the traced part of each section would have taken without tracing, from its repeats outside the windows.

import type { Span } from "../sections/span.js";

class Mean {
  count = 0;
  seconds = 0;

  add(seconds: number): void {
    this.count++;
    this.seconds += seconds;
  }

  get value(): number {
    return this.seconds / (this.count || 1);
  }
}

interface OfPath {
  isTopLevel: boolean;
  untraced: Mean;
  inWindow: Mean;
  traced: Mean;
}

export class UntracedLengths {
  /** By path. Undefined has the time from the end of one step to the end of the next. */
  readonly #paths = new Map<string | undefined, OfPath>();
  #isInWindow = false;
  /** A repeat that began before the last edge of a window is of neither kind. */
  #sinceSeconds = 0;
  #latestSeconds = 0;
  #lastStepSeconds = Number.NaN;

  get stepSeconds(): number {
    return this.#of(undefined, false).untraced.value;
  }

  /** Forgets the warm-up. */
  restart(): void {
    this.#paths.clear();
    this.#lastStepSeconds = Number.NaN;
  }

  add({ path, startSeconds, endSeconds }: Span, isStep: boolean): void {
    this.#latestSeconds = endSeconds;
    if (startSeconds > this.#sinceSeconds) this.#note(this.#of(path.text, path.depth === 0), endSeconds - startSeconds);
    if (!isStep) return;
    // The step after a window also holds the leaving.
    if (this.#isInWindow || this.#lastStepSeconds > this.#sinceSeconds)
      this.#note(this.#of(undefined, false), endSeconds - this.#lastStepSeconds);
    this.#lastStepSeconds = endSeconds;
  }

  beginWindow(): void {
    this.#isInWindow = true;
    this.#sinceSeconds = this.#latestSeconds;
  }

  endWindow(counts: boolean): void {
    for (const each of this.#paths.values()) {
      if (counts) each.traced.count += each.inWindow.count;
      if (counts) each.traced.seconds += each.inWindow.seconds;
      each.inWindow = new Mean();
    }
    this.#isInWindow = false;
    this.#sinceSeconds = this.#latestSeconds;
  }

  /** Of all counted windows. Null is outside all sections, and undefined is everything. */
  untracedSecondsOf(path?: string | null): number {
    const secondsOf = ({ untraced, traced }: OfPath) => traced.count * (untraced.count > 0 ? untraced : traced).value;
    const all = secondsOf(this.#of(undefined, false));
    if (path === null) {
      const topLevel = [...this.#paths.values()].filter(({ isTopLevel }) => isTopLevel);
      return topLevel.reduce((rest, each) => rest - secondsOf(each), all);
    }
    const known = this.#paths.get(path);
    // A section that never ended inside a window lay around it.
    return known?.traced.count ? secondsOf(known) : all;
  }

  #note(path: OfPath, seconds: number): void {
    (this.#isInWindow ? path.inWindow : path.untraced).add(seconds);
  }

  #of(path: string | undefined, isTopLevel: boolean): OfPath {
    let known = this.#paths.get(path);
    if (!known) {
      known = { isTopLevel, untraced: new Mean(), inWindow: new Mean(), traced: new Mean() };
      this.#paths.set(path, known);
    }
    return known;
  }
}
