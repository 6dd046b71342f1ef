// All the recorded sections of one path.
import { estimated, type Figure, type KnownFigure, measured, unavailable } from "../figures/figure.js";
import { newSketch, quantilesOf } from "../figures/quantiles.js";
import { REASONS } from "../profiler/summary.js";
import { SECTION_GPU, SECTION_HOST, sectionIndex } from "../run/format.js";
import type { RecordOf } from "../run/records.js";
import type { Series } from "./series.js";

/** The channels of `series`. */
export const [SECONDS, JOULES] = [0, 1];

const REASON_BY_LETTER: Record<string, string> = {
  s: REASONS.short,
  h: REASONS.held,
  p: REASONS.fromPower,
  g: REASONS.partial,
};

/** A sum or a peak, with the worst that can be said of it. */
class Total {
  value = 0;
  weight = 0;
  #doubt: string | null = null;
  #gaps = 0;

  add(value: number | null, letter: string, weight = 1): void {
    if (value === null) this.#gaps++;
    else this.#take(this.value + value * weight, REASON_BY_LETTER[letter] ?? this.#doubt, weight);
  }

  /** A peak is as good as the reading that set it. */
  raise(value: number | null, letter: string): void {
    if (value === null) this.#gaps++;
    else if (this.weight === 0 || value > this.value || (value === this.value && letter === "m"))
      this.#take(value, REASON_BY_LETTER[letter] ?? null, 1);
  }

  figure(whyMissing: string, divisor = 1): Figure {
    if (this.weight === 0) return unavailable(whyMissing);
    const doubt = this.#gaps > 0 ? REASONS.partial : this.#doubt;
    return doubt ? estimated(this.value / divisor, doubt) : measured(this.value / divisor);
  }

  #take(value: number, doubt: string | null, weight: number): void {
    this.value = value;
    this.#doubt = doubt;
    this.weight += weight;
  }
}

export interface SectionFigures {
  path: string;
  name: string;
  depth: number;
  count: number;
  /** Open when the record ends, and in none of the other figures. */
  unfinished: number;
  totalSeconds: Figure;
  /** These are null where none ended. The quantiles are within 0.5%. */
  meanSeconds: number | null;
  p50Seconds: number | null;
  p95Seconds: number | null;
  maxSeconds: number | null;
  tensorPeakBytes: Figure;
  hostMemoryPeakBytes: Figure;
  allocatedPeakBytes: Figure;
  cardMemoryPeakBytes: Figure;
  utilizationMeanPercent: Figure;
  energyJoules: Figure;
}

const NEVER_ENDED = "It never ended.";

export class SectionStats {
  readonly path: string;
  /** When each that is still open began. `ProcessModel` sets it at each update. */
  unfinished: number[] = [];
  readonly #durations = newSketch();
  readonly #host = new Total();
  readonly #tensors = new Total();
  readonly #allocated = new Total();
  readonly #card = new Total();
  readonly #utilization = new Total();
  readonly #energy = new Total();
  #unsynchronized = false;

  constructor(
    readonly names: string[],
    readonly series: Series,
  ) {
    this.path = names.join("/");
  }

  get count(): number {
    return this.#durations.count;
  }

  get totalSeconds(): number {
    return this.#durations.sum;
  }

  add(start: number, { d, v, q }: RecordOf<"section">): void {
    const at = (index: number) => [v[index] ?? null, q[index + 1] as string] as const;
    this.#durations.accept(d);
    this.#unsynchronized ||= q[0] !== "m";
    this.#host.raise(...at(SECTION_HOST.indexOf("hostMemory")));
    this.#tensors.raise(...at(SECTION_HOST.indexOf("tensors")));
    let joules: number | null = null;
    for (let gpu = 0; SECTION_HOST.length + gpu * SECTION_GPU.length < v.length; gpu++) {
      const energy = at(sectionIndex(gpu, "energy"));
      this.#allocated.raise(...at(sectionIndex(gpu, "allocated")));
      this.#card.raise(...at(sectionIndex(gpu, "cardMemory")));
      this.#utilization.add(...at(sectionIndex(gpu, "utilization")), d);
      this.#energy.add(...energy);
      if (energy[0] !== null) joules = (joules ?? 0) + energy[0];
    }
    this.series.add(start, start + d, [d, joules]);
  }

  /** `whyMissing` is asked by the name of a sample's value. */
  figures(whyMissing: (name: string) => string, tensorCaveat: string | null): SectionFigures {
    const { count, names } = this;
    const why = (name: string) => (count > 0 ? whyMissing(name) : NEVER_ENDED);
    const { sum } = this.#durations;
    const total: KnownFigure = this.#unsynchronized ? estimated(sum, REASONS.unsynchronized) : measured(sum);
    const quantiles = count > 0 ? quantilesOf(this.#durations) : null;
    const tensors = this.#tensors.figure(why("tensors"));
    return {
      path: this.path,
      name: names.at(-1) as string,
      depth: names.length - 1,
      count,
      unfinished: this.unfinished.length,
      totalSeconds: count > 0 ? total : unavailable(NEVER_ENDED),
      meanSeconds: count > 0 ? sum / count : null,
      p50Seconds: quantiles?.p50Seconds ?? null,
      p95Seconds: quantiles?.p95Seconds ?? null,
      maxSeconds: quantiles?.maxSeconds ?? null,
      tensorPeakBytes: tensorCaveat && tensors.value !== null ? estimated(tensors.value, tensorCaveat) : tensors,
      hostMemoryPeakBytes: this.#host.figure(why("hostMemory")),
      allocatedPeakBytes: this.#allocated.figure(why("allocated")),
      cardMemoryPeakBytes: this.#card.figure(why("cardMemory")),
      utilizationMeanPercent: this.#utilization.figure(why("utilization"), this.#utilization.weight),
      energyJoules: this.#energy.figure(why("power")),
    };
  }
}
