// Counts a profiler's sections and logged values in a ledger.
import { unixSeconds } from "../../base/clock.js";
import type { Undo } from "../../base/listeners.js";
import { keyOf } from "../../figures/live/counts.js";
import { hostFigures, type Reading, valueAt } from "../../figures/reading.js";
import type { Core } from "../core.js";
import type { Path } from "../sections/paths.js";
import type { Span } from "../sections/span.js";
import { guarded, LabelRation, type LiveSeries } from "./live-series.js";

const TENSOR_PEAK = hostFigures.findIndex(({ name }) => name === "tensorPeakBytes");

/** It begins with the sections that have already ended. */
export function countSections(core: Core, series: LiveSeries, isCounted: (span: Span) => boolean): Undo[] {
  const { ledger, maxLabels } = series;
  const sections = new LabelRation(maxLabels);
  const omitted = new Set<Path>();
  const labelsOf = (path: Path) => {
    const section = sections.labelOf(path.text);
    if (section === null && !omitted.has(path)) ledger.set(keyOf("sectionsOmitted", {}), [omitted.add(path).size]);
    return section === null ? null : { section };
  };
  const notePeak = (reading: Reading, path: Path) => {
    const bytes = valueAt(reading, TENSOR_PEAK);
    const labels = bytes !== null && labelsOf(path);
    if (!labels) return;
    const cells = ledger.cellsOf(keyOf("tensorPeak", labels), [bytes]);
    cells[0] = Math.max(cells[0] as number, bytes);
  };

  core.sampling.sampler.settle();
  for (const path of core.paths()) {
    const { totals } = path;
    const labels = totals.count > 0 && labelsOf(path);
    if (!labels) continue;
    for (const [seconds, count] of totals.spread().counts)
      series.timesOf("section", labels).add(seconds, unixSeconds(), count, (count * totals.seconds) / totals.count);
    notePeak(totals.reading(), path);
  }
  // Fetching a section's figures costs more than counting it, so a job that has no tensors is spared that.
  let stopReceiving: Undo | undefined;
  const receiveIfTensors = () => {
    if (stopReceiving || Number.isNaN(core.tensorBytes)) return;
    stopReceiving = core.sections.addReceiver(
      guarded((reading, span) => isCounted(span) && notePeak(reading, span.path)),
    );
  };
  receiveIfTensors();
  return [
    core.on("path", receiveIfTensors),
    core.on(
      "section",
      guarded((span) => {
        receiveIfTensors();
        const labels = isCounted(span) && labelsOf(span.path);
        if (labels) series.time("section", labels, span.seconds);
      }),
    ),
    () => stopReceiving?.(),
  ];
}

export function countMetrics(core: Core, { ledger, maxLabels }: LiveSeries): Undo {
  const [names, phases] = [new LabelRation(maxLabels), new LabelRation(maxLabels)];
  const { rank } = core.identity;
  return core.on(
    "metrics",
    guarded((values, given) => {
      const phase = phases.labelOf(given);
      for (const [logged, value] of Object.entries(values)) {
        const name = names.labelOf(logged);
        if (name !== null && phase !== null)
          ledger.set(keyOf("metric", { phase, name, ...(rank > 0 && { rank: `${rank}` }) }), [value, unixSeconds()]);
      }
    }),
  );
}
