import { formatSite } from "../../base/sources/site.js";
import { formatBytes, formatCount, plural } from "../../base/units.js";
import { BETWEEN_STEPS } from "../../format/format.js";
import type { RecordedLeak, RecordedRetainer } from "../../format/records.js";

const MAX_LINES = 3;

export const growsOnlyInSize = ({ tensorsPerStep, sites }: RecordedLeak) => tensorsPerStep === 0 && sites.length === 0;

export function describeLeak(leak: RecordedLeak): string {
  const { path, bytesPerStep, tensorsPerStep, sites, stepsLeft } = leak;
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
  const left =
    stepsLeft.value === null
      ? ""
      : stepsLeft.value < 1
        ? " The card has no room for more."
        : ` The card is full after about ${formatCount(stepsLeft.value)} more.`;
  if (growsOnlyInSize(leak)) return `${each}, tensors grow by ${formatBytes(bytesPerStep)}, but not in number.${left}`;
  const sized = sites
    .slice(0, MAX_LINES)
    .flatMap(({ leftBytes, ...site }) =>
      leftBytes === undefined ? [] : `${formatSite(site)} (${formatBytes(leftBytes)} so far)`,
    );
  const where =
    sized.length > 1 ? ` in all, from ${sized.join(" and ")}` : sites[0] ? `, from ${formatSite(sites[0])}` : "";
  const addsNoMemory = bytesPerStep === 0 && sites.length > 0 && sites.every(({ leftBytes }) => leftBytes === 0);
  const views = addsNoMemory ? " They are views or empty, and take no more memory." : "";
  return `${each}, the job leaks ${rate}${where}.${views}${left}`;
}

export function describeRetainer({ name, file, line, lines, readBytes }: RecordedRetainer): string {
  if (readBytes)
    return `It is the arrays that ${name}() returns at ${formatSite({ file, line })}, of ${formatBytes(readBytes)} each.`;
  if (lines.join() === String(line)) return `What stays alive was made by ${name}, at ${formatSite({ file, line })}.`;
  const made = `What stays alive was made by ${name}, which begins at ${formatSite({ file, line })}`;
  if (lines.length > 0) return `${made}; its source points to line ${lines.join(" or ")}.`;
  return `${made}, or by a function that it calls: V8 hides those that it has inlined, unless node is given --no-turbo-inlining --no-maglev.`;
}
