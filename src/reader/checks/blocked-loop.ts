// The finding that a model runs on the thread that serves, so that quick requests wait for it.
import { formatSeconds, percent, plural } from "../../base/units.js";
import { LLAMA } from "../../format/framework-info.js";
import { MIN_REPEATS } from "../budget/steady-part.js";
import { budgetOf, shareOf } from "../budget/time-budget.js";
import type { ProcessModel } from "../model/process-model.js";
import { secondsIn } from "./blame.js";
import { type Check, type Finding, MOST_OF_THE_TIME, worstOf } from "./finding.js";

const MIN_WAIT_SECONDS = 0.02;
// A route that waits this many times as long as it works is a quick one.
const MIN_WAIT_FACTOR = 4;
const [MIN_OPEN_REQUESTS, MIN_QUEUE_SHARE] = [1.5, 0.3];

/** The routes of a thread that spends most of its requests' time in a model, where it has several. */
function routesBesideModel(process: ProcessModel) {
  const budget = budgetOf(process);
  const isAway = budget.parts.some(
    ({ kind, samples }) => kind === "elsewhere" && secondsIn(samples) > budget.seconds / 2,
  );
  // Where a worker has the model, it is the worker that waits for the GPU.
  const share = shareOf(budget, "model", "op", "tfjs", "read") + (isAway ? 0 : shareOf(budget, "gpu"));
  const served = process.serving.requests.find(({ thread }) => thread === (budget.thread ?? thread));
  const routes = served?.routes.filter(({ count }) => count >= MIN_REPEATS) ?? [];
  return { share, routes: budget.of === "requests" && share >= MOST_OF_THE_TIME && routes.length > 1 ? routes : [] };
}

function blockedIn(process: ProcessModel): Finding[] {
  const { share, routes } = routesBesideModel(process);
  return routes.flatMap(({ route, count, p50Seconds, waits }): Finding[] => {
    const wait = waits ? waits.seconds / waits.count : 0;
    if (!waits || wait < Math.max(MIN_WAIT_SECONDS, MIN_WAIT_FACTOR * p50Seconds)) return [];
    const [model] = budgetOf(process).parts.filter(({ kind }) => kind === "model");
    return [
      {
        kind: "blockedLoop",
        cost: 0.6 * (wait / (wait + p50Seconds)),
        title: `A model blocks the event loop, and ${route} waits for it`,
        evidence: `Its ${plural(count, "request")} took ${formatSeconds(p50Seconds)} each, after waiting ${formatSeconds(wait)} on average and up to ${formatSeconds(waits.maxSeconds)} to be read. The thread that serves spends ${percent(share)} of the requests' time in ${model?.name ?? "the model"}.`,
        advice:
          "Run the model in a worker thread, and send it the inputs. Its calls hold up their thread, even where they return a promise.",
        subject: { section: route },
      },
    ];
  });
}

/** Requests that overlap spend most of their time waiting for a model that serves one at a time. */
function unjudgedQueue(process: ProcessModel): string[] {
  const answering = process.serving.requests.reduce((sum, { seconds }) => sum + seconds, 0);
  if (answering < MIN_OPEN_REQUESTS * budgetOf(process).seconds) return [];
  return process.language.models.flatMap(({ name, framework, tokens: { totals } }) => {
    const { count = 0, meanSeconds = 0 } = totals.queue.quantiles() ?? {};
    const share = Math.min(1, (count * meanSeconds) / answering);
    return framework === LLAMA && share >= MIN_QUEUE_SHARE && totals.batchSequences < MIN_OPEN_REQUESTS * totals.batches
      ? `Requests spent ${percent(share)} of their time before their turn at "${name}", which served one at a time. A context with several sequences serves them together. Whether memory allows that was not judged.`
      : [];
  });
}

export const blockedLoop: Check = {
  whenClear: "No quick route waits for a model.",
  applies: ({ ranks }) => ranks.some(({ serving, framework }) => framework && serving.requests.length > 0),
  find: (model) => worstOf(model, model.ranks, blockedIn),
  doubts: ({ ranks }) =>
    ranks.some((rank) => routesBesideModel(rank).routes.some(({ waits }) => !waits))
      ? [
          "A model runs on the thread that serves, and how long other routes wait for it could not be measured. Time them from a client.",
        ]
      : ranks.flatMap(unjudgedQueue).slice(0, 1),
};
