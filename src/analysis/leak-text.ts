import { formatBytes, formatCount, plural } from "../base/units.js";
import type { RecordedLeak } from "../run/records.js";
import { formatSite } from "../stacks/call-site.js";

export function describeLeak({ path, bytesPerStep, tensorsPerStep, sites, stepsLeft }: RecordedLeak): string {
  // Less than a tensor a repeat is one in so many.
  const repeats = tensorsPerStep > 0 ? Math.max(1, Math.round(1 / tensorsPerStep)) : 1;
  const tensors = repeats * tensorsPerStep;
  const count = `${Math.abs(tensors - Math.round(tensors)) > 0.1 ? "about " : ""}${plural(Math.round(tensors), "tensor")}`;
  const rate = `${formatBytes(repeats > 1 ? bytesPerStep / tensorsPerStep : bytesPerStep)} (${count})`;
  const each = repeats > 1 ? `In every ${formatCount(repeats)} repeats of "${path}"` : `With each "${path}"`;
  const where = sites[0] ? `, from ${formatSite(sites[0])}` : "";
  const left = stepsLeft.value === null ? "" : ` The card is full after about ${formatCount(stepsLeft.value)} more.`;
  return `${each}, the job leaks ${rate}${where}.${left}`;
}
