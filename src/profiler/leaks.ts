// Which repeated sections gain tensors steadily, where those come from, and how long the card will last.

import { formatBytes, formatCount } from "../base/units.js";
import { estimated, type Figure, unavailable } from "../figures/figure.js";
import { countSites, type SiteCount } from "../memory/census.js";
import type { Growth } from "../memory/growth-watch.js";
import type { RecordedLeak } from "../run/records.js";
import { formatSite } from "../stacks/call-site.js";
import type { Meter } from "./meter.js";
import type { Path } from "./paths.js";
import { type Summary, tensorsAreOnTheGpu } from "./summary.js";

export interface SectionGrowth extends Growth {
  path: string;
}

export interface Leak extends SectionGrowth {
  /** Until the card is full. */
  stepsLeft: Figure;
  /** The lines behind the live tensors that were traced, most first. Tracing takes a sample, so counts are not totals. */
  sites: SiteCount[];
}

export function readGrowth(paths: Path[]): SectionGrowth[] {
  return paths.flatMap(({ text, growth }) => (growth ? [{ path: text, ...growth.read() }] : []));
}

function stepsLeft(meter: Meter, { gpu, tensorPeakBytes }: Summary, bytesPerStep: number): Figure {
  const total = gpu.device?.totalBytes;
  if (!total || !tensorsAreOnTheGpu(meter.conditions))
    return unavailable("The tensors are not on a GPU whose size is known.");
  if (bytesPerStep === 0) return unavailable("The leaked tensors are views, which take no more memory.");
  // TensorFlow reserves most of the card at the start, so what the card has free says little.
  const own = gpu.processMemoryPeakBytes.value ?? gpu.reservedPeakBytes.value;
  const others = own === null ? 0 : Math.max(0, (gpu.memoryUsedPeakBytes.value ?? 0) - own);
  const room = total - others - (gpu.allocatedPeakBytes.value ?? tensorPeakBytes.value ?? 0);
  return estimated(Math.max(0, Math.floor(room / bytesPerStep)), "At the present rate, and at most: memory fragments.");
}

export function findLeaks(meter: Meter, paths: Path[], run: () => Summary): Leak[] {
  // The level of live tensors is the process's, so it rises under every section that repeats.
  const steady = paths.filter((path) => path.growth?.read().trend === "steady");
  const live = steady.length > 0 ? (meter.tensors.list()?.tensors ?? []) : [];
  const rising = steady.filter(({ growth }) => !growth?.wasFreedSince(live));
  const atFault = rising.filter(({ growth }) => growth && growth.ownCount > growth.grownCount / 2);
  const suspects = new Set(atFault.length > 0 ? atFault : rising);
  // An inner section may hand its tensors on to the next, so of two with the same repeats the outer is named.
  const named = [...suspects].filter(
    ({ parent, growth }) =>
      !(
        parent &&
        suspects.has(parent) &&
        Math.abs((parent.growth?.read().repeats ?? 0) - (growth?.read().repeats ?? 0)) <= 1
      ),
  );
  if (named.length === 0) return [];
  const sites = countSites(live);
  const summary = run();
  return readGrowth(named).map((growth) => ({
    ...growth,
    stepsLeft: stepsLeft(meter, summary, growth.bytesPerStep),
    sites,
  }));
}

export function describeLeak({ path, bytesPerStep, tensorsPerStep, sites, stepsLeft }: RecordedLeak): string {
  const tensors = Number(tensorsPerStep.toPrecision(2));
  const rate = `${formatBytes(bytesPerStep)} (${tensors} tensor${tensors === 1 ? "" : "s"})`;
  const where = sites[0] ? `, from ${formatSite(sites[0])}` : "";
  const left = stepsLeft.value === null ? "" : ` The card is full after about ${formatCount(stepsLeft.value)} more.`;
  return `With each "${path}", the job leaks ${rate}${where}.${left}`;
}
