// Which repeated sections gain tensors steadily, where those come from, and how long the card will last.

import { nowMs } from "../../base/clock.js";
import { estimated, type Figure, unavailable } from "../../figures/figure.js";
import { type Conditions, type Summary, tensorsAreOnTheGpu } from "../../figures/summary.js";
import type { TensorHolder } from "../adapters/adapter-types.js";
import { heldByLoops } from "../adapters/held-tensors.js";
import type { Core } from "../core.js";
import type { Path } from "../sections/paths.js";
import type { Span } from "../sections/span.js";
import { blame, type LeakSite } from "./blamed-sites.js";
import { type Growth, GrowthWatch } from "./growth-watch.js";

export interface SectionGrowth extends Growth {
  path: string;
}

export interface Leak extends SectionGrowth {
  /** Of the latest `repeats`, those in which it leaked. */
  leakingRepeats: number;
  /** Until the framework's allocator, or else the card, is full. */
  stepsLeft: Figure;
  /** The lines that keep adding tensors, largest first. Tracing takes a sample, so counts are not totals. */
  sites: LeakSite[];
  /** What the tensors of the first line belong to. Null for ordinary results, and where no line is known. */
  holder: TensorHolder | null;
}

const EVIDENCE_PERIOD_MS = 100;

/** Null where the limit is not known. */
function roomLeft(conditions: Conditions, summary: Summary): number | null {
  const { gpu, tensorPeakBytes, allocatorLimitBytes, allocatorPeakBytes } = summary;
  if (allocatorLimitBytes.value !== null) return allocatorLimitBytes.value - (allocatorPeakBytes.value ?? 0);
  const total = gpu.device?.totalBytes;
  if (!total || !tensorsAreOnTheGpu(conditions)) return null;
  // TensorFlow reserves most of the card at the start, so what the card has free says little.
  const own = gpu.processMemoryPeakBytes.value ?? gpu.reservedPeakBytes.value;
  const others = own === null ? 0 : Math.max(0, (gpu.memoryUsedPeakBytes.value ?? 0) - own);
  return total - others - (gpu.allocatedPeakBytes.value ?? tensorPeakBytes.value ?? 0);
}

function stepsLeft(conditions: Conditions, summary: Summary, bytesPerStep: number): Figure {
  const room = roomLeft(conditions, summary);
  if (room === null) return unavailable("The tensors are not on a GPU whose size is known.");
  if (bytesPerStep === 0) return unavailable("The leaked tensors are views, which take no more memory.");
  return estimated(Math.max(0, Math.floor(room / bytesPerStep)), "At the present rate, and at most: memory fragments.");
}

export class LeakWatch {
  readonly #growths = new Map<Path, GrowthWatch>();
  readonly #evidence = new WeakMap<GrowthWatch, { dueMs: number; state: number }>();

  constructor(
    private readonly core: Core,
    private readonly tracesSites: boolean,
  ) {
    core.on("section", (span) => this.#addRepeat(span));
    core.on("status", (status, run) => status.leaks.push(...this.find(() => run)));
  }

  growth(): SectionGrowth[] {
    return this.#watched().map(([path, growth]) => ({ path: path.text, ...growth.read() }));
  }

  /** `run` is called only where there is a leak. */
  find(run: () => Summary): Leak[] {
    // The level of live tensors is the process's, so it rises under every section that repeats.
    const steady = this.#watched().filter(([, growth]) => growth.read().trend === "steady");
    const rising = steady.filter(([, growth]) => !growth.wasFreedSince(this.core.tensorBytes - heldByLoops.bytes));
    const atFault = rising.filter(([, growth]) => growth.ownCount > growth.grownCount / 2);
    const suspects = new Map(atFault.length > 0 ? atFault : rising);
    // An inner section may hand its tensors on to the next, so of two with the same repeats the outer is named.
    const named = [...suspects].filter(([{ parent }, growth]) => {
      const outer = parent && suspects.get(parent);
      return !outer || Math.abs(outer.read().repeats - growth.read().repeats) > 1;
    });
    if (named.length === 0) return [];
    const summary = run();
    const owners = new Map(named.map(([path, watch]) => this.#seenLongest(...this.#ownerOf(path, watch))));
    // Where one section gains the same each time, the others merely see that go by.
    const exact = [...owners].filter(([, watch]) => watch.exactRate);
    return (exact.length > 0 ? exact : [...owners]).map(([path, watch]) => {
      const growth = suspects.has(path)
        ? watch.read()
        : { ...watch.read(), ...watch.exactRate, trend: "steady" as const };
      const { sites, holder } = blame(this.core.tensors.list(watch.marks)?.tensors ?? [], watch.marks.length);
      // A rarer leak beside it is in no rate of the last few repeats.
      const meanBytes = sites.reduce((sum, { leftBytes }) => sum + leftBytes, 0) / growth.repeats;
      if (sites.length > 1 && meanBytes > 2 * growth.bytesPerStep) growth.bytesPerStep = meanBytes;
      const left = stepsLeft(this.core.conditions, summary, growth.bytesPerStep);
      return {
        path: path.text,
        ...growth,
        leakingRepeats: watch.leakingRepeats(growth),
        stepsLeft: left,
        sites,
        holder,
      };
    });
  }

  /** A leak of each epoch shows under the steps too, as a fraction of a tensor, and there long before it has many repeats. */
  #ownerOf(path: Path, watch: GrowthWatch): [Path, GrowthWatch] {
    const { tensorsPerStep, repeats } = watch.read();
    if (watch.exactRate && tensorsPerStep >= 1) return [path, watch];
    const rarer = this.#watched().filter(([, other]) => {
      const gained = (other.exactRate?.tensorsPerStep ?? 0) * other.read().repeats;
      return other.read().repeats < repeats && Math.abs(Math.log(gained / (tensorsPerStep * repeats))) < Math.LN2;
    });
    const makes = ([, other]: [Path, GrowthWatch]) => Number(other.lastOwnCount > 0);
    return rarer.sort((a, b) => makes(b) - makes(a))[0] ?? [path, watch];
  }

  /** A section that began late, such as that of further models, has seen only the end of a leak that another has seen whole. */
  #seenLongest(path: Path, watch: GrowthWatch): [Path, GrowthWatch] {
    const gain = watch.exactRate?.tensorsPerStep;
    const seesMore = (other: GrowthWatch) =>
      other.exactRate?.tensorsPerStep === gain && other.grownCount > 2 * watch.grownCount;
    const longer = this.#watched().find(([, other]) => gain && seesMore(other) && other.alternatesWith(watch));
    return longer ?? [path, watch];
  }

  #watched(): [Path, GrowthWatch][] {
    return this.core.paths().flatMap((path): [Path, GrowthWatch][] => {
      const growth = this.#growths.get(path);
      return growth ? [[path, growth]] : [];
    });
  }

  #addRepeat({ path, tensorsAtStart: start }: Span): void {
    if (!start) return;
    const { tensors, tensorBytes } = this.core;
    const held = heldByLoops;
    let growth = this.#growths.get(path);
    if (!growth) {
      growth = new GrowthWatch(tensors, this.tracesSites, start.count - held.count, start.bytes - held.bytes);
      this.#growths.set(path, growth);
    }
    const before = { count: start.count - held.count, bytes: start.bytes - held.bytes };
    const after = { count: tensors.count - held.count, bytes: tensorBytes - held.bytes };
    if (growth.addRepeat(before, after)) this.#noteHigh(growth);
  }

  /** A status is rare and costly, so one is asked for only when it has news. */
  #noteHigh(growth: GrowthWatch): void {
    const { dueMs = 0, state = 0 } = this.#evidence.get(growth) ?? {};
    if (this.core.runFolder === null || nowMs() < dueMs) return;
    const { evidence } = growth;
    this.#evidence.set(growth, { dueMs: nowMs() + EVIDENCE_PERIOD_MS, state: evidence });
    if (evidence > state) this.core.recording?.hurry();
  }
}
