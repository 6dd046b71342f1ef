// What lies under the cursor, in words: the time, the step, and the innermost section.
import { formatBytes, formatClock, formatCount, formatSeconds, formatSteps } from "../../../base/units.js";
import { LANE_PEAKS, type Lane, STEPS } from "./data.js";
import type { Scene } from "./plot.js";
import { type Entry, entryAt } from "./rows.js";

/** As many as tell apart a hundredth of what is shown. */
export const decimalsFor = (seconds: number) => Math.min(6, Math.max(1, Math.ceil(2 - Math.log10(seconds))));

function describeStep(scene: Scene, seconds: number): string | null {
  const lane = scene.view.lanes.find(({ isStep }) => isStep);
  const sections = lane ? scene.entriesOf(lane) : [];
  const inside = entryAt(sections, seconds);
  // A step's loss may be logged before its section ends.
  const time = inside?.count === 1 ? inside.start + 2e-6 : seconds - 2e-6;
  const steps = scene.entriesOf({ rows: STEPS, view: lane?.view });
  const logged = steps.find(({ start, end }) => start === end && Math.abs(end - seconds) < 2e-6)?.value("last");
  if (logged != null) return formatSteps(logged, logged);
  const next = steps.find(({ to }) => to >= time);
  const [first, last] = [next?.value("first"), (next ?? steps.at(-1))?.value("last")];
  if (last == null) return null;
  if (first == null) return `after ${formatSteps(last, last)}`;
  // From a step's end until its values are logged, it is still that step.
  const earlier = sections.findLast(({ end }) => end < seconds);
  const isLogging = earlier?.count === 1 && steps.find(({ to }) => to >= earlier.start + 2e-6) === next;
  const isOutside = lane ? !inside && !isLogging : next === steps[0];
  return isOutside && first === last
    ? `${lane ? "before" : "up to"} ${formatSteps(first, first)}`
    : formatSteps(first, last);
}

export function describeDuration(entry: Entry): string {
  const seconds = formatSeconds(entry.value("seconds") ?? 0);
  return entry.count > 1 ? `${formatCount(entry.count)} merged` : seconds;
}

function describeSection(lane: Lane, entry: Entry): string {
  const [mean, longest] = [entry.value("seconds") ?? 0, entry.value("seconds high")];
  const time =
    entry.count > 1
      ? `${describeDuration(entry)}, mean ${formatSeconds(mean)}${longest === null ? "" : `, longest ${formatSeconds(longest)}`}`
      : describeDuration(entry);
  const peaks = LANE_PEAKS.flatMap((kind) => {
    const bytes = entry.value(kind);
    return bytes === null ? [] : `${kind} ${formatBytes(bytes)}`;
  });
  const name = lane.names?.[entry.value("name") ?? -1] ?? lane.path;
  const launcher = lane.launchers?.[entry.value("launcher") ?? -1];
  return `${name}: ${time}${launcher ? `, launched in ${launcher}` : ""}${peaks.length > 0 ? `; peak ${peaks.join(", ")}` : ""}`;
}

/** With no `pointed` lane, it tells of the step, or else of the innermost section. */
export function describeCursor(scene: Scene, seconds: number, pointed: Lane | undefined): string {
  const { view, range } = scene;
  if (view.isOfSteps) return formatSteps(Math.round(seconds), Math.round(seconds));
  const hits = view.lanes.flatMap((lane) => {
    const entry = entryAt(scene.entriesOf(lane), seconds);
    return entry && (!lane.names || lane === pointed) ? { lane, entry } : [];
  });
  const [innermost] = hits.toSorted((a, b) => b.lane.depth - a.lane.depth || a.entry.count - b.entry.count);
  const hit = hits.find(({ lane }) => lane === pointed) ?? hits.find(({ lane }) => lane.isStep) ?? innermost;
  const isWithin = innermost && hit && innermost.lane.depth > hit.lane.depth && innermost.entry.count === 1;
  const parts = [
    formatClock(seconds, decimalsFor(range()[1] - range()[0])),
    describeStep(scene, seconds),
    hit && describeSection(hit.lane, hit.entry),
    isWithin && !hit.lane.names && `in ${innermost.lane.label}: ${describeDuration(innermost.entry)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}
