// What lies under the cursor, in words: the time, the step, and the innermost section.
import { formatBytes, formatClock, formatCount, formatSeconds, formatSteps } from "../../../base/units.js";
import { LANE_PEAKS, type Lane, STEPS } from "./data.js";
import type { Scene } from "./plot.js";
import { type Entry, entryAt } from "./rows.js";

/** As many as tell apart a hundredth of what is shown. */
export const decimalsFor = (seconds: number) => Math.min(6, Math.max(1, Math.ceil(2 - Math.log10(seconds))));

/** Where ranks lie over one another, `view` says whose. */
export function describeStep(scene: Scene, seconds: number, view: string | undefined): string | null {
  const lane = scene.view.lanes.find((each) => each.isStep && each.view === view);
  const sections = lane ? scene.entriesOf(lane) : [];
  const inside = entryAt(sections, seconds);
  // A step's loss may be logged before its section ends.
  const time = inside?.count === 1 ? inside.start + 2e-6 : seconds - 2e-6;
  const steps = scene.entriesOf({ rows: STEPS, view });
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

export const NOT_KEPT = "not kept";

/** A stream runs behind the host, so its step is that of the launch, and the host's section says nothing of it. */
function describeStream(scene: Scene, seconds: number, lane: Lane): (string | null)[] {
  const entry = entryAt(scene.entriesOf(lane), seconds);
  const launch = entry?.value("launch") ?? null;
  if (entry) return [launch === null ? null : describeStep(scene, launch, lane.view), describeSection(lane, entry)];
  const [from, to] = lane.kept ?? [-Infinity, Infinity];
  const isKept = seconds >= from && seconds <= to;
  return [
    `${lane.label}: ${isKept ? "nothing ran" : `operations here were ${NOT_KEPT}, and are only in the tables' totals`}`,
  ];
}

function describeHost(scene: Scene, seconds: number, pointed: Lane | undefined): (string | false | null | undefined)[] {
  // Where ranks lie over one another, nothing is told of another than the one that is pointed at.
  const lanes = scene.view.lanes.filter(({ names, view }) => !names && view === (pointed ?? scene.view.lanes[0])?.view);
  const hits = lanes.flatMap((lane) => {
    const entry = entryAt(scene.entriesOf(lane), seconds);
    return entry ? { lane, entry } : [];
  });
  const [innermost] = hits.toSorted((a, b) => b.lane.depth - a.lane.depth || a.entry.count - b.entry.count);
  const hit = hits.find(({ lane }) => lane === pointed) ?? hits.find(({ lane }) => lane.isStep) ?? innermost;
  const isWithin = innermost && hit && innermost.lane.depth > hit.lane.depth && innermost.entry.count === 1;
  const view = lanes[0]?.view;
  const step = describeStep(scene, seconds, view);
  return [
    step && (view ? `${step} of ${view}` : step),
    hit && describeSection(hit.lane, hit.entry),
    isWithin && `in ${innermost.lane.label}: ${describeDuration(innermost.entry)}`,
  ];
}

/** With no `pointed` lane, it tells of the step, or else of the innermost section. */
export function describeCursor(scene: Scene, seconds: number, pointed: Lane | undefined): string {
  const { view, range } = scene;
  if (view.isOfSteps) return formatSteps(Math.round(seconds), Math.round(seconds));
  const parts = pointed?.names ? describeStream(scene, seconds, pointed) : describeHost(scene, seconds, pointed);
  return [formatClock(seconds, decimalsFor(range()[1] - range()[0])), ...parts].filter(Boolean).join(" · ");
}
