// What language models held when a job ran out of memory.
import { formatShortSite } from "../../base/sources/site.js";
import { formatBytes, plural, sentences } from "../../base/units.js";
import { contextName } from "../../format/format.js";
import type { ProcessModel } from "../model/process-model.js";
import { lastNameOf } from "./blame.js";
import type { Finding } from "./finding.js";

/** Nothing for a process with no language model that tells its memory. */
export function describeLanguageHolders(process: ProcessModel | null): string {
  const holders = (process?.language.models ?? []).flatMap(({ name, held }) => [
    {
      count: held.models,
      bytes: held.weightBytes,
      text: `the weights of "${name}"${held.models > 1 ? ` ${held.models} times` : ""}`,
    },
    { count: held.contexts, bytes: held.contextBytes, text: `${plural(held.contexts, "context")} of "${name}"` },
  ]);
  const largest = holders.filter(({ bytes }) => bytes > 0).sort((a, b) => b.bytes - a.bytes);
  const listed = largest.slice(0, 3).map(({ text, bytes }) => `${text} (${formatBytes(bytes)})`);
  return listed.length > 0 ? `The job held ${listed.join(", ")}.` : "";
}

const askForLess = (isContext: boolean) =>
  isContext ? "a smaller contextSize, or fewer sequences" : "fewer gpuLayers, or smaller weights";

/** Null unless the process died as it made a context. */
export function adviceOnContext(process: ProcessModel | null): string | null {
  const name = lastNameOf(process?.lastPlace?.path ?? null);
  return process?.language.models.some((model) => name === contextName(model.name))
    ? `Dispose of the contexts that the job is done with, or ask for ${askForLess(true)}.`
    : null;
}

/** `where` is a sentence on the section that it was in. */
export function refusedByLibrary(process: ProcessModel | null, where: string): Omit<Finding, "cost"> | null {
  const refusal = process?.language.refusals.find(({ message }) => process.failure?.message?.includes(message));
  if (!process || !refusal) return null;
  const { kind, model, message, site } = refusal;
  const isCrowded = process.language.models.some(({ held }) => held.contexts > 1 || held.models > 1);
  return {
    kind: "outOfMemory",
    title: `No memory was left for ${kind === "context" ? "a context of " : ""}"${model}"${site ? ` at ${formatShortSite(site)}` : ""}`,
    evidence: sentences(message.replace(/\.?$/, "."), describeLanguageHolders(process), where),
    advice: `${isCrowded ? "Dispose of the contexts and models that the job is done with. If it needs them all, ask" : "Ask"} for ${askForLess(kind === "context")}.`,
    subject: { shownIn: process.framework?.onGpu ? "gpu-memory" : "host-memory" },
  };
}
