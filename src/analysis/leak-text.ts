import { formatBytes, formatCount } from "../base/units.js";
import type { RecordedLeak } from "../run/records.js";
import { formatSite } from "../stacks/call-site.js";

export function describeLeak({ path, bytesPerStep, tensorsPerStep, sites, stepsLeft }: RecordedLeak): string {
  const tensors = Number(tensorsPerStep.toPrecision(2));
  const rate = `${formatBytes(bytesPerStep)} (${tensors} tensor${tensors === 1 ? "" : "s"})`;
  const where = sites[0] ? `, from ${formatSite(sites[0])}` : "";
  const left = stepsLeft.value === null ? "" : ` The card is full after about ${formatCount(stepsLeft.value)} more.`;
  return `With each "${path}", the job leaks ${rate}${where}.${left}`;
}
