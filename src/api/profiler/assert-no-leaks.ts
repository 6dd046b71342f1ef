import { aFunction, anInteger, check, checkOptions } from "../../base/arguments.js";
import { ProfilingUnavailable } from "../../base/errors.js";
import { isPromiseLike } from "../../base/settling.js";
import { plural } from "../../base/units.js";
import { NO_FRAMEWORK } from "../../figures/gaps.js";
import { watchTensors } from "../../probe/adapters/tensors.js";
import { takeCensus } from "../../probe/memory/census.js";
import { formatGrowth } from "./census-text.js";

export interface AssertNoLeaksOptions {
  /** Runs of `body` that are not checked, for state that is made once, such as an optimizer's. Default 0. */
  warmup?: number;
}

const MAX_GROUPS = 10;
const NOTHING = { tensors: [], count: 0, bytes: 0 };

/** Yields each run's result, so that one flow serves a sync body and an async one. */
function* checkRuns(body: () => unknown, warmup: number): Generator<unknown, void> {
  const tensors = watchTensors(new Float64Array(2));
  try {
    for (let run = 0; run < warmup; run++) yield body();
    const before = takeCensus(null, tensors.list() ?? NOTHING, null);
    tensors.traceAll();
    yield body();
    const live = tensors.list();
    if (!live) throw new ProfilingUnavailable(`assertNoLeaks has nothing to check. ${NO_FRAMEWORK}`);
    const { growth, count } = takeCensus(null, live, before);
    if (count <= before.count) return;
    const hint = growth?.some((group) => group.variable) ? ["For state that is made once, pass { warmup: 1 }."] : [];
    const lines = [
      `${plural(count - before.count, "tensor")} leaked:`,
      ...formatGrowth(growth ?? [], MAX_GROUPS),
      ...hint,
    ];
    throw Object.assign(new Error(lines.join("\n")), { growth });
  } finally {
    tensors.release();
  }
}

function drive(runs: Generator<unknown, void>): void | Promise<void> {
  for (let run = runs.next(); !run.done; run = runs.next()) {
    if (!isPromiseLike(run.value)) continue;
    return Promise.resolve(run.value).then(
      () => drive(runs),
      (error) => void runs.throw(error),
    );
  }
}

/** Throws, with the lines at fault, if `body` leaves more tensors than it found. One that it returns counts. */
export function assertNoLeaks(body: () => PromiseLike<unknown>, options?: AssertNoLeaksOptions): Promise<void>;
export function assertNoLeaks(body: () => unknown, options?: AssertNoLeaksOptions): void;
export function assertNoLeaks(body: () => unknown, options: AssertNoLeaksOptions = {}): void | Promise<void> {
  check("the first argument of assertNoLeaks", body, aFunction);
  checkOptions("assertNoLeaks", options, { warmup: anInteger(0) });
  return drive(checkRuns(body, options.warmup ?? 0));
}
