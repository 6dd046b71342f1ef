// Findings about memory that keeps growing.

import { formatShortSite, formatSite } from "../../base/sources/site.js";
import { Trend } from "../../base/trend.js";
import { formatBytes, formatCount, formatSeconds, formatShape, plural } from "../../base/units.js";
import type { RecordedLeak, RecordedSite } from "../../format/records.js";
import { gpuSampleIndex, hostSampleIndex } from "../../format/value-layout.js";
import type { ProcessModel } from "../model/process-model.js";
import type { Row } from "../model/series.js";
import { adviceFor } from "./advice/advice-for.js";
import { type Check, type Finding, hasCards, LEAK_COST, type Subject, worstOf } from "./finding.js";
import { describeLeak, growsOnlyInSize } from "./leak-text.js";
import { unreleased } from "./served-models.js";
import { workOf } from "./steady-rise.js";

const MIN_REPEATS = 8;
const MAX_BRIEF_SAMPLES = 16;
const MIN_GROWTH_SECONDS = 20;
const MIN_GROWTH_SHARE = 0.05;
const [SMALL_LEAK_BYTES, SMALL_LEAK_COST] = [2 ** 20, 0.3];

const DISPOSE =
  "Dispose of the tensor when you are done with it. tf.tidy does that for all but what it returns, and does not reach past an await.";

const lineOf = (site: RecordedSite | undefined) => (site ? ` at ${formatShortSite(site)}` : "");

/** Without what grew once, such as an optimizer's state. */
const leakedBytesOf = (leak: RecordedLeak) => Math.min(leak.grownBytes, leak.bytesPerStep * leakingRepeatsOf(leak));

/** A run of the first releases does not say, but cannot have leaked for longer than its growth allows. */
function leakingRepeatsOf({ leakingRepeats, repeats, grownBytes, bytesPerStep }: RecordedLeak): number {
  const byGrowth = Math.ceil(grownBytes / bytesPerStep);
  return leakingRepeats ?? (byGrowth > 0 && byGrowth < 0.9 * repeats ? byGrowth : repeats);
}

/** From the first repeat that leaked. Undefined where all did. */
function timeOf(leak: RecordedLeak, process: ProcessModel): Subject["during"] {
  const rows = [...process.sections.values()].find(({ path }) => path === leak.path)?.series.rows ?? [];
  let healthy = leak.repeats - leakingRepeatsOf(leak);
  for (const { start, end, count } of healthy > 0 ? rows : []) {
    if (healthy < count) return { start: start + ((end - start) * healthy) / count, end: (rows.at(-1) as Row).end };
    healthy -= count;
  }
  return undefined;
}

function describeTotal(leak: RecordedLeak): string {
  const leaked = leakedBytesOf(leak);
  const isPart = leak.grownBytes > 2 * leaked + SMALL_LEAK_BYTES;
  const all = isPart ? `, while all tensors grew by ${formatBytes(leak.grownBytes)}` : "";
  const leaking = leakingRepeatsOf(leak);
  const part = leaking < leak.repeats ? `the last ${formatCount(leaking)} of ` : "";
  return `That came to ${formatBytes(leaked)} in ${part}${plural(leak.repeats, "repeat")}${all}.`;
}

function costOf(leak: RecordedLeak): number {
  const { repeats, stepsLeft } = leak;
  if (stepsLeft.value !== null) return Math.max(LEAK_COST, repeats / (repeats + stepsLeft.value + 1));
  return leakedBytesOf(leak) < SMALL_LEAK_BYTES ? SMALL_LEAK_COST : LEAK_COST;
}

function adviceOn(leak: RecordedLeak, process: ProcessModel): string {
  const { sites, holder } = leak;
  if (growsOnlyInSize(leak))
    return "Look for a tensor that is replaced by a larger one, as by concat. If the data or the batch is meant to grow, it is no fault.";
  if (sites.length === 0)
    return `${DISPOSE} tensorglass run --leak-sites full, or the option leakSites: "full", finds the line.`;
  const byHolder = adviceFor(process.framework?.name ?? "")?.leaks ?? {};
  return Object.entries(byHolder).find(([each]) => each === holder)?.[1] ?? DISPOSE;
}

function leaksInSections(process: ProcessModel): (Finding & { site: string })[] {
  // Of sections that show the same leak, the most frequent is nearest to a step.
  return process.leaks
    .toSorted((a, b) => b.repeats - a.repeats)
    .map((leak) => ({
      kind: "leak",
      site: lineOf(leak.sites[0]),
      cost: costOf(leak),
      title: growsOnlyInSize(leak) ? "Tensors keep growing" : `Tensors leak${lineOf(leak.sites[0])}`,
      evidence: `${describeLeak(leak)} ${describeTotal(leak)}`,
      advice: adviceOn(leak, process),
      subject: { section: leak.path, during: timeOf(leak, process) },
    }));
}

/** A group that grew in each of the last two censuses. */
function leakInCensuses(process: ProcessModel): Finding[] {
  const [before, latest] = process.totals.censuses;
  const keyOf = ({ dtype, shape }: { dtype: string; shape: number[] }) => `${dtype}${formatShape(shape)}`;
  const grewBefore = new Set(before?.growth?.map(keyOf));
  const group = latest?.growth?.find((each) => grewBefore.has(keyOf(each)) && each.sites.length > 0);
  const site = group?.sites[0];
  if (!group || !site) return [];
  const evidence = `${keyOf(group)} grew in each of the last two censuses, lately by ${plural(group.count, "tensor")} (${formatBytes(group.bytes)}), from ${formatSite(site)}.`;
  return [{ kind: "leak", cost: LEAK_COST, title: `Tensors leak${lineOf(site)}`, evidence, advice: DISPOSE }];
}

const hasRepeats = ({ sections }: ProcessModel) => [...sections.values()].some(({ count }) => count >= MIN_REPEATS);

const floorsOf = ({ samples }: ProcessModel, channel: number) =>
  samples.series.thinned(64).flatMap((row) => row.min(channel) ?? []);

/** By how much a sampled value's floor has kept rising, up to the end. */
function steadyGrowth(process: ProcessModel, channel: number): number {
  const trend = new Trend();
  for (const floor of floorsOf(process, channel)) trend.add(floor);
  return (trend.steadyRate() ?? 0) * trend.repeats;
}

/** For a job with no repeated section that ends before `growthOfTensors` has the samples that it needs. */
function unjudgedTensors(process: ProcessModel): string[] {
  if (hasRepeats(process) || growthOfTensors(process).length > 0) return [];
  const levels = floorsOf(process, hostSampleIndex("tensors"));
  // The last sample follows the one before at once.
  const [first = 0, second = 0, third = 0] = levels.slice(-4, -1);
  const last = process.lastTensorBytes ?? 0;
  const rises = first < second && second < third && last >= Math.max(third, 1.5 * first);
  return rises && levels.length <= MAX_BRIEF_SAMPLES
    ? ["Live tensors were still rising at the end, over too short a time to call it a leak. A longer run tells."]
    : [];
}

/** For a job with no repeated section, which is where leaks are otherwise followed. */
function growthOfTensors(process: ProcessModel): Finding[] {
  const grown = steadyGrowth(process, hostSampleIndex("tensors"));
  if (hasRepeats(process) || grown === 0 || grown < (process.samples.host.tensors.peak ?? 0) / 2) return [];
  // What was freed again, or was all there before the work began, is data that was loaded.
  const { start, seconds, lastTensorBytes } = process;
  if ((lastTensorBytes ?? grown) < grown / 2 || (workOf(process)[0]?.from ?? start) > start + 0.75 * seconds) return [];
  const evidence = `Live tensors rose all through the run, by about ${formatBytes(grown / process.seconds)} a second.`;
  const advice = "Wrap the loop's body in a profiler section, which traces the leak to its line.";
  return [{ kind: "leak", cost: LEAK_COST, title: "Tensors keep growing", evidence, advice }];
}

/** For memory that is not in tfjs's tensors, as in a Python job. */
function growthOnCards(process: ProcessModel): Finding[] {
  return process.cards.flatMap(({ gpu, levels, index }): Finding[] => {
    const channel = gpuSampleIndex(index, levels.allocated.peak === null ? "processMemory" : "allocated");
    const grown = steadyGrowth(process, channel);
    if (process.seconds < MIN_GROWTH_SECONDS || !gpu.totalBytes || grown < MIN_GROWTH_SHARE * gpu.totalBytes) return [];
    const evidence = `The job's memory on ${gpu.name} rose all through the run, by about ${formatBytes((60 * grown) / process.seconds)} a minute for ${formatSeconds(process.seconds)}.`;
    return [
      {
        kind: "leak",
        cost: LEAK_COST,
        title: "GPU memory keeps growing",
        evidence,
        advice: "Look for tensors that each step keeps, such as losses in a list.",
        subject: { shownIn: "gpu-memory" },
        hasRise: true,
      },
    ];
  });
}

export const leak: Check = {
  whenClear: "No tensors, sessions, contexts or GPU memory keep growing.",
  applies: (model) => hasCards(model) || model.ranks.some(({ framework }) => framework),
  find: (model) => {
    const { ranks, processes } = model;
    const sites = [...new Set(ranks.flatMap(leaksInSections).map(({ site }) => site))];
    const bySite = sites
      .slice(0, 5)
      .flatMap((wanted) =>
        worstOf(model, ranks, (process) =>
          leaksInSections(process).flatMap(({ site, ...finding }) => (site === wanted ? [finding] : [])),
        ),
      );
    const traced = [...bySite, ...unreleased(model)];
    if (traced.length > 0) return traced;
    const fallbacks = [leakInCensuses, growthOfTensors, growthOnCards].map((detect) =>
      worstOf(model, processes, detect),
    );
    return fallbacks.find((found) => found.length > 0) ?? [];
  },
  doubts: ({ ranks }, found) =>
    found.some(({ kind }) => kind === "hostLeak") ? [] : ranks.flatMap(unjudgedTensors).slice(0, 1),
};
