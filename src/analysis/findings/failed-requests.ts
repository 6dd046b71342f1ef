// The finding that a server fails many of its requests, whose quick ends also flatter its latency.
import { formatCount, plural } from "../../base/units.js";
import { type Detector, type Finding, percent, worstOf } from "./finding.js";

const MIN_FAILED = 5;
const MIN_SHARE = 0.05;
const MAX_NAMED = 3;

export const failedRequests: Detector = (model) =>
  worstOf(model, model.ranks, ({ serving }) =>
    serving.requests.flatMap(({ count, failed, routes }): Finding[] => {
      if (failed < MIN_FAILED || failed < MIN_SHARE * count) return [];
      const worst = routes.filter((each) => each.failed > 0).sort((a, b) => b.failed - a.failed);
      const named = worst
        .slice(0, MAX_NAMED)
        .map((each) => `${each.route} ${formatCount(each.failed)} of ${formatCount(each.count)}`);
      return [
        {
          kind: "failedRequests",
          cost: 0.9 * (failed / count),
          title: `${percent(failed / count)} of the requests failed`,
          evidence: `Of ${plural(count, "request")}, ${formatCount(failed)} had a status that means a server's error, or were cut off: ${named.join(", ")}.`,
          advice: "The server's own log should say why. Until they are mended, the latencies here include them.",
          subject: { section: worst[0]?.route },
        },
      ];
    }),
  );
