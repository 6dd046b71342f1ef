// Counts a thread's requests, model runs and generations in a ledger.
import type { Undo } from "../../base/listeners.js";
import { keyOf } from "../../figures/live/counts.js";
import { OTHER_MODELS, OTHER_ROUTES } from "../../format/format.js";
import { inferenceGap, watchSessions } from "../adapters/sessions.js";
import type { Core } from "../core.js";
import { languageOf } from "../language/language-watch.js";
import type { EndedGeneration } from "../language/model-account.js";
import { type EndedRequest, type HttpRequest, watchRequests } from "../serving/http-requests.js";
import { guarded, LabelRation, type LiveSeries } from "./live-series.js";

function countRequests(series: LiveSeries, isCounting: () => boolean): Undo {
  const routes = new LabelRation(series.maxLabels);
  const count = guarded((request: HttpRequest, { outcome, status, endMs, firstByteMs }: EndedRequest) => {
    const { method, scheme, startMs, unreadMs } = request;
    const route = routes.labelOf(request.route.name) ?? OTHER_ROUTES;
    series.time("request", { route, method, scheme, outcome, status: `${status ?? ""}` }, (endMs - startMs) / 1000);
    if (unreadMs !== null) series.time("unread", { route }, unreadMs / 1000);
    if (firstByteMs !== null) series.time("firstByte", { route }, (firstByteMs - startMs) / 1000);
  });
  let open: Float64Array | undefined;
  const countOpen = guarded((by: number) => {
    open ??= series.ledger.cellsOf(keyOf("openRequests", {}), [0]);
    (open[0] as number) += by;
  });
  return watchRequests((request) => {
    if (!isCounting()) return;
    countOpen(1);
    request.whenEnded((ended) => {
      countOpen(-1);
      count(request, ended);
    });
  });
}

function countModels(core: Core, series: LiveSeries, isCounting: () => boolean): Undo[] {
  const models = new LabelRation(series.maxLabels);
  const labelOf = (name: string) => models.labelOf(name) ?? OTHER_MODELS;
  const countGeneration = ({ info, ending, seconds, firstTokenSeconds, outputTokens }: EndedGeneration) => {
    const labels = { model: labelOf(info.model.name), framework: info.model.framework, kind: info.kind };
    series.time("generation", { ...labels, ending }, seconds);
    if (ending !== "done" || firstTokenSeconds === null) return;
    series.time("firstToken", labels, firstTokenSeconds);
    if (outputTokens > 1) series.time("perToken", labels, (seconds - firstTokenSeconds) / (outputTokens - 1));
  };
  const { generationEnded, tokensTaken } = languageOf(core);
  return [
    watchSessions(({ model }) => ({
      afterRun: guarded(({ startMs, endMs, outputs }) => {
        if (!isCounting() || (outputs === null && inferenceGap())) return;
        const ending = outputs === null ? "failed" : "done";
        series.time("modelRun", { model: labelOf(model), ending }, (endMs - startMs) / 1000);
      }),
    })),
    generationEnded.add(guarded((ended) => isCounting() && countGeneration(ended))),
    tokensTaken.add(
      guarded(({ model, kind }, { promptTokens = 0, outputTokens = 0, repeats = [] }) => {
        if (!isCounting()) return;
        const repeated = repeats.reduce((sum, { tokens }) => sum + tokens, 0);
        for (const [of, count] of Object.entries({ prompt: promptTokens, output: outputTokens, repeated })) {
          const key = keyOf("tokens", { model: labelOf(model.name), framework: model.framework, kind, of });
          (series.ledger.cellsOf(key, [0])[0] as number) += count;
        }
      }),
    ),
  ];
}

/** All of a thread's profilers see its calls, so `isCounting` says whether this is the one that counts them. */
export const countCalls = (core: Core, series: LiveSeries, isCounting: () => boolean): Undo[] => [
  countRequests(series, isCounting),
  ...countModels(core, series, isCounting),
];
