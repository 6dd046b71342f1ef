// What makes a run worse than its baseline, however fast it is.

import { formatCount } from "../../base/units.js";
import { modelRunName } from "../../format/format.js";
import type { Report } from "../report.js";
import { tokensName } from "./sides.js";

const STANDARD_ERRORS = 3;

export interface Fault {
  kind: "badEnd" | "failures" | "newFinding" | "otherWork";
  /** The section or the route that it is about. Null for the whole run. */
  section: string | null;
  /** It follows the run's name. */
  message: string;
}

interface Share {
  section: string | null;
  noun: string;
  /** Such as "failed". */
  verb: string;
  count: number;
  bad: number;
}

/** A build that turns every request away, or never answers, is as broken as one that fails. */
const OUTCOMES = {
  failed: "failed",
  rejected: "got a status of 400 to 499",
  redirected: "were redirected",
  cancelled: "were left by their clients",
} as const;

function sharesOf({ requests, processes, models, generations, overdueRequests }: Report): Share[] {
  const served = requests ? [requests] : processes.flatMap((each) => each.requests);
  const ofRequests = served
    .flatMap((all) => [{ ...all, route: null }, ...all.routes])
    .flatMap((each) =>
      Object.entries(OUTCOMES).flatMap(([outcome, verb]) => {
        const bad = each[outcome as keyof typeof OUTCOMES];
        const noun = each.route === null ? "requests" : `requests to ${each.route}`;
        return bad === undefined ? [] : { section: each.route, noun, verb, count: each.count, bad };
      }),
    );
  const overdue = served.flatMap(({ routes }) => routes).map(({ route, count }) => ({ route, count }));
  for (const { route } of overdueRequests)
    if (!overdue.some((each) => each.route === route)) overdue.push({ route, count: 0 });
  const neverEnded = overdue.map(({ route, count }) => {
    const bad = overdueRequests.filter((each) => each.route === route).length;
    return { section: route, noun: `requests to ${route}`, verb: "never ended", count: count + bad, bad };
  });
  const calls = [
    ...models.flatMap(({ name, runs }) =>
      runs ? { ...runs, section: modelRunName(name), noun: `runs of ${name}` } : [],
    ),
    ...generations.map((each) => ({
      ...each,
      section: tokensName(each.model),
      noun: `generations of ${each.model}`,
    })),
  ];
  return [
    ...ofRequests,
    ...neverEnded,
    ...calls.map(({ section, noun, count, failed }) => ({ section, noun, verb: "failed", count, bad: failed })),
  ];
}

/** Where the baseline has none, one is too many. Where it has some, their share varies by chance. */
function higherShares(a: Report, b: Report): Fault[] {
  const before = sharesOf(a);
  return sharesOf(b).flatMap(({ section, noun, verb, count, bad }) => {
    const same = before.filter((each) => each.noun === noun && each.verb === verb);
    const [countOfA = 0, badOfA = 0] = (["count", "bad"] as const).map((key) =>
      same.reduce((sum, each) => sum + each[key], 0),
    );
    const share = badOfA / countOfA;
    // A tool that makes load drops the requests that are under way as it ends, so a few of those are no fault.
    const chance = verb === OUTCOMES.cancelled ? (bad + badOfA) / (count + countOfA) : share;
    const error = Math.sqrt(chance * (1 - chance) * (1 / countOfA + 1 / count));
    if (!(bad / count > share + STANDARD_ERRORS * error)) return [];
    const message = `has more failures: ${formatCount(bad)} of ${formatCount(count)} ${noun} ${verb}, against ${formatCount(badOfA)} of ${formatCount(countOfA)}.`;
    return { kind: "failures", section, message };
  });
}

/** Null where it ended well. A daemon that is not Node, such as an agent of ssh, is seldom the job itself. */
export function badEndOf({ findings, state, leftRunning }: Report): Fault | null {
  const end = findings.find(({ kind }) => kind === "failed" || kind === "outOfMemory");
  const message = end
    ? `did not end well: ${end.title}.`
    : leftRunning.some(({ program }) => program.startsWith("node"))
      ? "left a Node process behind as a daemon, so it was not watched to its end."
      : state === "running" && "has not ended yet.";
  return message ? { kind: "badEnd", section: null, message } : null;
}

export function faultsOf(a: Report, b: Report): Fault[] {
  const known = new Set<string>(["failed", "outOfMemory"]);
  for (const { name, result } of a.checks) if (result === "found") known.add(name);
  const newFindings = b.findings
    .filter(({ kind }) => !known.has(kind))
    .map(
      ({ title, where }): Fault => ({
        kind: "newFinding",
        section: where.section,
        message: `has a new finding: ${title}.`,
      }),
    );
  return [...[badEndOf(b) ?? []].flat(), ...higherShares(a, b), ...newFindings];
}
