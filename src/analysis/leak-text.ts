import { formatBytes, formatCount, plural } from "../base/units.js";
import { BETWEEN_STEPS } from "../run/format.js";
import type { RecordedLeak } from "../run/records.js";
import { formatSite } from "../stacks/call-site.js";

const MAX_LINES = 3;

export function describeLeak({ path, bytesPerStep, tensorsPerStep, sites, stepsLeft }: RecordedLeak): string {
  // Less than a tensor a repeat is one in so many.
  const repeats = tensorsPerStep > 0 ? Math.max(1, Math.round(1 / tensorsPerStep)) : 1;
  const tensors = repeats * tensorsPerStep;
  const count = `${Math.abs(tensors - Math.round(tensors)) > 0.1 ? "about " : ""}${plural(Math.round(tensors), "tensor")}`;
  const rate = `${formatBytes(repeats > 1 ? bytesPerStep / tensorsPerStep : bytesPerStep)} (${count})`;
  const each =
    repeats > 1
      ? `In every ${formatCount(repeats)} repeats of "${path}"`
      : path === BETWEEN_STEPS
        ? "Between each two steps"
        : `With each "${path}"`;
  const sized = sites
    .slice(0, MAX_LINES)
    .flatMap(({ leftBytes, ...site }) =>
      leftBytes === undefined ? [] : `${formatSite(site)} (${formatBytes(leftBytes)} so far)`,
    );
  const where =
    sized.length > 1 ? ` in all, from ${sized.join(" and ")}` : sites[0] ? `, from ${formatSite(sites[0])}` : "";
  const left = stepsLeft.value === null ? "" : ` The card is full after about ${formatCount(stepsLeft.value)} more.`;
  return `${each}, the job leaks ${rate}${where}.${left}`;
}
