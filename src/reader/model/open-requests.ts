// The requests that were still open when their process ended. They are in no count, so they could hide a server that hangs.
import { isRequestName } from "../../format/format.js";
import type { ProcessModel } from "./process-model.js";

// One that is younger than both of these may just have been under way.
const [MIN_SECONDS, MIN_FACTOR] = [1, 2];

export interface OpenRequest {
  route: string;
  seconds: number;
}

export const openRequestsOf = ({ sections, end, state }: ProcessModel): OpenRequest[] =>
  [...sections.values()]
    .filter(({ path, names }) => state !== "running" && names.length === 1 && isRequestName(path))
    .flatMap(({ path, unfinished }) =>
      unfinished.map(({ start, until }) => ({ route: path, seconds: (until ?? end) - start })),
    );

/** Those that had been open for far longer than any other of their route took, oldest first. A stream may last for ever. */
export function overdueRequestsOf(ranks: ProcessModel[]): OpenRequest[] {
  const ended = ranks.flatMap(({ serving }) => serving.requests).flatMap(({ routes }) => routes);
  const isOverdue = ({ route, seconds }: OpenRequest) =>
    seconds > MIN_SECONDS &&
    ended.every((each) => each.route !== route || (!each.firstByte && seconds > MIN_FACTOR * each.maxSeconds));
  return ranks
    .flatMap(openRequestsOf)
    .filter(isOverdue)
    .sort((a, b) => b.seconds - a.seconds);
}
