// The energy that the GPUs take while any of some overlapping pieces of work is open. Their own energies would count it many times.
import { nowMs } from "../../base/clock.js";
import { type Figure, mapFigure } from "../../figures/figure.js";
import { figuresOf } from "../../figures/summary.js";
import { Totals } from "../../figures/totals.js";
import type { Core } from "../core.js";
import type { Lap } from "../sections/lap.js";

// Under unbroken load, the energy so far is added up this often.
const LAP_MS = 1000;

export class BusyTime {
  /** Of the stretches in which any was open. Its count is that of the items, such as requests or tokens, done in them. */
  readonly totals = new Totals();
  #openCount = 0;
  #itemsInLap = 0;
  #lap: Lap | null = null;
  #lapStartMs = 0;

  constructor(private readonly core: Core) {}

  open(ms: number): void {
    if (this.#openCount++ === 0) this.#nextLap(ms);
  }

  addItems(count: number): void {
    this.#itemsInLap += count;
  }

  close(ms: number): void {
    if (--this.#openCount === 0 || ms - this.#lapStartMs >= LAP_MS) this.#nextLap(ms);
  }

  /** For the end of the run: all energy so far counts from now on. */
  settle(): void {
    this.#nextLap(nowMs());
    this.core.sampling.sampler.settle(true);
  }

  /** Of the stretches whose energy is final. Null where none is known. */
  joules(): number | null {
    return this.totals.seconds > 0 ? this.#energy().value : null;
  }

  joulesEach(): Figure {
    const { totals, core } = this;
    this.#nextLap(nowMs());
    // The energy of the last second waits for the driver's samples, so the items of that second are left out too.
    if (totals.count === 0) core.sampling.sampler.settle();
    else core.sampling.sampler.collect();
    return mapFigure(this.#energy(), (joules) => joules / (totals.count || 1));
  }

  #energy(): Figure {
    return figuresOf(this.totals.reading(), this.core.conditions).gpu.energyJoules;
  }

  #nextLap(ms: number): void {
    const count = this.#itemsInLap;
    this.#itemsInLap = 0;
    this.#lap?.end((reading) => {
      const { seconds } = reading;
      this.totals.add(reading, {
        minSeconds: seconds,
        maxSeconds: seconds,
        counts: count > 0 ? [[seconds, count]] : [],
      });
    });
    this.#lap = this.#openCount > 0 && this.core.conditions.devices.length > 0 ? this.core.beginLap() : null;
    this.#lapStartMs = ms;
  }
}
