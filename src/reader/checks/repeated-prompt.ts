// The finding that a language model spends much of the time on tokens that it has evaluated before.
import { formatShortSite } from "../../base/sources/site.js";
import { formatCount, formatSeconds, percent, plural } from "../../base/units.js";
import type { RepeatCause, Repeats } from "../../figures/token-totals.js";
import { budgetOf } from "../budget/time-budget.js";
import type { LanguageModel } from "../model/language.js";
import type { ProcessModel } from "../model/process-model.js";
import { adviceFor } from "./advice/advice-for.js";
import { type Check, costOf, type Finding, worstOf } from "./finding.js";

const [MIN_SHARE, MIN_SECONDS, MIN_COUNT] = [0.2, 0.1, 3];

/** Each has a title, and the end of a sentence that begins with how often it happened. */
const CAUSES: Partial<Record<RepeatCause, [string, string]>> = {
  freshContext: ["in a fresh context", "a fresh context had to evaluate what an earlier one knew"],
  clearedHistory: [
    "after a cleared history",
    "a sequence had been cleared or given another prompt, and had to evaluate a known one again",
  ],
  sameInput: ["for the very same input", "the whole input was one that the model had had before"],
  contextShift: [
    "after each context shift",
    "the context was full, so its start was dropped and the rest evaluated again",
  ],
};

function findingOf(process: ProcessModel, model: LanguageModel, repeats: Repeats): Finding[] {
  const { cause, count, tokens, seconds, site } = repeats;
  const [texts, share] = [CAUSES[cause], Math.min(1, seconds / budgetOf(process).seconds)];
  if (!texts || share < MIN_SHARE || seconds < MIN_SECONDS || count < MIN_COUNT) return [];
  return [
    {
      kind: "repeatedPrompt",
      cost: 0.9 * costOf(process, seconds),
      title: `A prompt is evaluated again ${texts[0]}${site ? ` at ${formatShortSite(site)}` : ""}`,
      evidence: `${formatCount(count)} times, ${texts[1]}. That was ${formatCount(tokens)} of the ${plural(model.tokens.totals.promptTokens, "prompt token")} of "${model.name}". They took ${formatSeconds(seconds)}, or ${percent(share)} of the time.`,
      advice:
        adviceFor(model.framework)?.repeats?.[cause] ??
        "Keep what the model has evaluated, and give it only what is new.",
    },
  ];
}

export const repeatedPrompt: Check = {
  whenClear: "Little time goes to tokens that were evaluated before.",
  applies: ({ ranks }) => ranks.some(({ language }) => language.models.length > 0),
  find: (run) =>
    worstOf(run, run.ranks, (process) =>
      process.language.models.flatMap((model) =>
        model.tokens.totals.repeats.flatMap((repeats) => findingOf(process, model, repeats)),
      ),
    ),
  doubts: ({ ranks }) =>
    ranks.some(({ language }) => language.gaps.length > 0) ? ["The job's language models were not seen."] : [],
};
