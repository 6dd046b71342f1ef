// Findings about the models that a runtime has loaded.

import { groupBy } from "../../base/group-by.js";
import { formatShortSite, formatSite } from "../../base/sources/site.js";
import { formatBytes, formatCount, formatSeconds, plural } from "../../base/units.js";
import type { RecordedUnreleased } from "../../format/records.js";
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { adviceFor } from "./advice/advice-for.js";
import { type Finding, LEAK_COST, MIN_LOST_SHARE, worstOf } from "./finding.js";

const MAX_LEAKS = 5;
const MIN_CPU_SECONDS = 0.1;
const IDLE_PERCENT = 20;

/** Each has its title, what one of it is called, and what is not done with it. What lies inside another comes after it. */
const KINDS: Record<RecordedUnreleased["kind"], [string, string, string]> = {
  session: ["Sessions", "session", "released"],
  gpuBuffer: ["GPU buffers", "output", "disposed"],
  model: ["Models", "load", "disposed"],
  context: ["Contexts", "context", "disposed"],
  sequence: ["Sequences", "sequence", "disposed"],
};

function leakOf(leak: RecordedUnreleased, isOnGpu: boolean): Finding {
  const { kind, framework, model, site, made, alive, bytes, isExhausted } = leak;
  const [subject, noun, verb] = KINDS[kind];
  const isBuffer = kind === "gpuBuffer";
  const size =
    bytes === null ? "" : ` (${isBuffer ? formatBytes(bytes) : `each reserves ${formatBytes(bytes / alive)}`})`;
  const counted = `Of ${plural(made, noun)} of "${model}"${isBuffer ? " on the GPU" : ""}, ${formatCount(alive)} ${alive === 1 ? "was" : "were"} not ${verb}${size}`;
  const sign = isExhausted ? "none was left for the next call, though none was in use" : "their number kept rising";
  return {
    kind: "leak",
    cost: LEAK_COST,
    title: `${subject} leak${site ? ` at ${formatShortSite(site)}` : ""}`,
    evidence: `${counted}, and ${sign}.${site ? ` They come from ${formatSite(site)}.` : ""}`,
    advice: adviceFor(framework)?.leaks?.[kind] ?? "Release each when you are done with it.",
    subject: { shownIn: isBuffer || isOnGpu ? "gpu-memory" : "host-memory" },
    isNative: kind === "model" || kind === "context",
  };
}

/** Disposing of a model disposes of its contexts, and so of their sequences. Only the outermost that leak are told. */
function outermostLeaksOf({ language }: ProcessModel): { model: string; finding: Finding }[] {
  const depthOf = ({ kind }: RecordedUnreleased) => Object.keys(KINDS).indexOf(kind);
  const isOnGpu = (name: string) => language.models.some((model) => model.name === name && model.gpuLayers);
  return language.unreleased
    .filter(
      (leak) => !language.unreleased.some((outer) => outer.model === leak.model && depthOf(outer) < depthOf(leak)),
    )
    .map((leak) => ({ model: leak.model, finding: leakOf(leak, isOnGpu(leak.model)) }));
}

/** One for each kind and line. */
export function unreleased(model: RunModel): Finding[] {
  const leaksOf = (process: ProcessModel) => {
    const all = process.serving.unreleased
      .toSorted((a, b) => b.alive - a.alive)
      .map((each) => ({ model: each.model, finding: leakOf(each, false) }))
      .concat(outermostLeaksOf(process));
    return groupBy(all, ({ finding }) => finding.title).flatMap((same) => {
      const others = same.slice(1, MAX_LEAKS).map(({ model }) => `"${model}"`);
      const too = others.length > 0 ? ` Those of ${others.join(", ")} leak too.` : "";
      return same.slice(0, 1).map(({ finding }) => ({ ...finding, evidence: finding.evidence + too }));
    });
  };
  const titles = new Set(model.ranks.flatMap(leaksOf).map(({ title }) => title));
  return [...titles]
    .slice(0, MAX_LEAKS)
    .flatMap((wanted) => worstOf(model, model.ranks, (each) => leaksOf(each).filter(({ title }) => title === wanted)));
}

/** A small helper model belongs on the CPU, so only one that takes a share of the run counts. */
export function modelsOnCpu({ serving, cards: [card], seconds }: ProcessModel): Finding[] {
  const utilization = card?.levels.utilization.mean ?? null;
  if (!card || (utilization ?? 0) >= IDLE_PERCENT) return [];
  // A server's share is that of its answers, and not of the time in which it waits for requests.
  const answering = serving.requests.reduce((sum, each) => sum + each.seconds, 0) || Infinity;
  return serving.models.flatMap(({ name, framework, providers, runs }): Finding[] => {
    const backend = providers?.[0] ?? null;
    const told = adviceFor(framework)?.cpuBackend?.({ name: framework, backend, onGpu: false });
    const share = Math.min(1, (runs?.seconds ?? 0) / Math.min(seconds, answering));
    if (!told || !runs || runs.seconds < MIN_CPU_SECONDS || share < MIN_LOST_SHARE) return [];
    const idle = utilization === null ? "is there" : `was ${Math.round(utilization)}% utilized`;
    const evidence = `"${name}" has the provider "${backend}", and took ${formatSeconds(runs.seconds)} in ${plural(runs.count, "run")}, while ${card.gpu.name} ${idle}.`;
    return [{ kind: "cpuBackend", cost: 0.9 * share, title: told.title, evidence, advice: told.advice }];
  });
}
