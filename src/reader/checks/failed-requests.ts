// The findings that many requests, or many runs of a model, fail. Their quick ends also flatter the latency.
import { formatCount, formatSeconds, percent, plural } from "../../base/units.js";
import { modelRunName } from "../../format/format.js";
import { overdueRequestsOf } from "../model/open-requests.js";
import type { ProcessModel } from "../model/process-model.js";
import { frontOf, servedBy, trafficOf } from "../model/whole-server.js";
import { type Check, type Finding, type Subject, worstOf } from "./finding.js";

const MIN_FAILED = 5;
const MIN_SHARE = 0.05;
const MAX_NAMED = 3;

const failsOften = ({ count, failed }: { count: number; failed: number }) =>
  failed >= MIN_FAILED && failed >= MIN_SHARE * count;

/** A route may be a small part of the traffic, and not work at all. */
const isBroken = (route: { count: number; failed: number }) => failsOften(route) && 2 * route.failed > route.count;

/** A server that hangs looks the same as a client that changes its mind. */
const describeUnanswered = (ranks: ProcessModel[]) =>
  servedBy(ranks).flatMap(({ count, unanswered = 0, routes }) => {
    const [most] = routes.toSorted((a, b) => (b.unanswered ?? 0) - (a.unanswered ?? 0));
    return failsOften({ count, failed: unanswered })
      ? `Clients left ${percent(unanswered / count)} of the requests before any answer had begun, most of all ${most?.route}. Whether they had waited too long is not known. Their own logs should say.`
      : [];
  });

function describeOverdue(ranks: ProcessModel[]): string[] {
  const all = overdueRequestsOf(ranks);
  return all
    .slice(0, 1)
    .map(
      ({ route, seconds }) =>
        `${plural(all.length, "request")} never ended, the oldest to ${route}, after ${formatSeconds(seconds)}. Unless those are streams or long polls, the server hangs.`,
    );
}

/** From the first failure to the last. Nothing where the run has no single requests. */
function whenFailing(ranks: ProcessModel[]): Pick<Subject, "during"> {
  const rows = trafficOf(ranks).rows.filter(({ failed }) => failed > 0);
  const [first, last] = [rows[0], rows.at(-1)];
  return first && last ? { during: { start: first.start, end: last.end } } : {};
}

export const failedRequests: Check = {
  whenClear: "Few requests failed, or none.",
  applies: ({ ranks }) => ranks.some(({ serving }) => serving.requests.length > 0),
  find: ({ ranks, processes }) =>
    servedBy(ranks)
      .filter((all) => failsOften(all) || all.routes.some(isBroken))
      .slice(0, 1)
      .map(({ count, failed, routes }): Finding => {
        const worst = routes.filter((each) => each.failed > 0).sort((a, b) => b.failed - a.failed);
        const broken = failsOften({ count, failed }) ? undefined : worst.find(isBroken);
        const named = worst
          .slice(0, MAX_NAMED)
          .map((each) => `${each.route} ${formatCount(each.failed)} of ${formatCount(each.count)}`);
        return {
          kind: "failedRequests",
          cost: 0.9 * (failed / count),
          title: broken
            ? `${percent(broken.failed / broken.count)} of the requests to ${broken.route} failed`
            : `${percent(failed / count)} of the requests failed`,
          evidence: `Of ${plural(count, "request")}, ${formatCount(failed)} had a status that means a server's error, or were cut off by the server: ${named.join(", ")}.`,
          advice: "The server's own log should say why. Until they are mended, the latencies here include them.",
          subject: { process: frontOf(processes) ?? null, section: (broken ?? worst[0])?.route, ...whenFailing(ranks) },
        };
      }),
  doubts: ({ ranks }) => [...describeUnanswered(ranks), ...describeOverdue(ranks)],
};

const callsOf = ({ serving, language }: ProcessModel) => [
  ...serving.models.map(({ name, runs }) => ({
    name,
    runs,
    advice: "It is usually an input whose name, type or shape the model does not take.",
    subject: { section: modelRunName(name) } as Subject,
  })),
  ...language.models.map(({ name, tokens }) => ({
    name,
    runs: tokens.totals,
    advice: "It is often an input that is too long for the context.",
    subject: { shownIn: "language-models" } as Subject,
  })),
];

/** The job has caught these errors, and may have answered as if all were well. */
export const failedRuns: Check = {
  whenClear: "Few runs of a model failed, or none.",
  applies: ({ ranks }) => ranks.some((process) => callsOf(process).length > 0),
  find: (model) =>
    worstOf(model, model.ranks, (process) =>
      callsOf(process).flatMap(({ name, runs, advice, subject }): Finding[] => {
        if (!runs || !failsOften(runs)) return [];
        const { count, failed } = runs;
        return [
          {
            kind: "failedRuns",
            cost: 0.9 * (failed / count),
            title: `${percent(failed / count)} of a model's runs failed`,
            evidence: `Of ${plural(count, "run")} of "${name}", ${formatCount(failed)} threw an error.`,
            advice: `Log the error where the job catches it. ${advice}`,
            subject,
          },
        ];
      }),
    ),
  doubts: ({ ranks }) =>
    ranks.some(({ serving }) => serving.gaps.length > 0) ? ["The job's models were not seen."] : [],
};
