// Losses over a whole evaluation, from sums and weights, so that neither batches nor ranks skew them.

import { aBoolean, aFunction, anInteger, anObject, check, checkOptions, invalid, show } from "../../base/arguments.js";
import { nowMs } from "../../base/clock.js";
import { aLogger, type Logger, log } from "../../base/logger.js";
import { nameRanks } from "../../base/rank-identity.js";
import type { ModelLike, TensorLike } from "../../probe/adapters/adapter-types.js";
import { isDisposed, tensorOf, valuesOf } from "../../probe/adapters/tensor-values.js";
import { withTemporaries } from "../../probe/adapters/tensors.js";
import { batchesOf } from "../../probe/adapters/training.js";
import { type HealthStats, healthStats, mergeHealthStats, type TensorCollection } from "../../probe/numerics/health.js";
import { isNumberArray } from "../../probe/numerics/moments.js";
import type { Cluster } from "../cluster/cluster.js";
import { aCluster, groups, present } from "../cluster/group.js";
import { type EvalMetrics, toMetrics } from "../metrics/metrics.js";

type Numbers = number | ArrayLike<number> | TensorLike;

/** Further fields, such as `accuracy`, are given and averaged as `loss` is. */
export interface BatchResult {
  /** The batch's mean, or one for each sample. */
  loss: Numbers;
  /** A source for each sample. Or one for the whole batch, whose size is then told by `loss`, `weights` or `size`. */
  sources?: string | readonly string[];
  /** A weight for each sample, such as its tokens, or their total. Default 1 for each sample. */
  weights?: Numbers;
  /** The size is needed only where nothing else tells how many samples there are. */
  size?: number;
  // biome-ignore lint/suspicious/noExplicitAny: with any other type, a user's own interface would no longer fit.
  [further: string]: any;
}

export interface EvaluationOptions<Batch> {
  batches: Iterable<Batch> | AsyncIterable<Batch> | { iterator(): Promise<{ next(): Promise<IteratorResult<Batch>> }> };
  evaluate(batch: Batch): BatchResult | PromiseLike<BatchResult>;
  model?: ModelLike | TensorCollection;
  /** Adds health statistics to the result, for which `model` must be given. */
  collectHealthStats?: boolean;
  /** tfjs keeps no gradients: pass them, or what `captureGradients` gave. Without, the three keys are null. */
  grads?: TensorCollection | { stats: HealthStats | null };
  cluster?: Cluster;
  /** How long to wait for the other ranks. Default: the cluster's. */
  timeoutMs?: number;
  logger?: Logger;
}

/** A source, or null for the total; the sum of its weighted losses; the sum of its weights. */
type Tally = [source: string | null, sum: number, weight: number];

class Tallies {
  readonly bySource = new Map<string | null, Tally>();

  add([source, sum, weight]: Tally): void {
    const tally = this.bySource.get(source) ?? [source, 0, 0];
    this.bySource.set(source, [source, tally[1] + sum, tally[2] + weight]);
  }
}

function toNumbers(name: string, value: Numbers): number | ArrayLike<number> {
  if (typeof value === "number" || isNumberArray(value)) return value;
  const tensor = tensorOf(value);
  if (tensor && tensor.dtype !== "string") {
    const values = valuesOf(tensor);
    return tensor.shape.length === 0 ? (values[0] as number) : values;
  }
  if (Array.isArray(value) && value.every((each) => typeof each === "number")) return value;
  throw invalid(name, "a number, an array of numbers or a tensor", value);
}

/** Null for a field that is neither one number nor one for each sample. A tensor of another size is not read. */
function furtherNumbers(value: unknown, size: number): number | ArrayLike<number> | null {
  const tensor = tensorOf(value);
  const isList = isNumberArray(value) || (Array.isArray(value) && value.every((each) => typeof each === "number"));
  const isReadable = tensor && tensor.dtype !== "string" && !isDisposed(tensor);
  const length = typeof value === "number" ? 1 : isList ? value.length : isReadable ? tensor.size : null;
  return length === 1 || length === size ? toNumbers("", value as Numbers) : null;
}

class Sums {
  readonly loss = new Tallies();
  readonly further = new Map<string, Tallies>();
  /** Fields that some batch gave in a form that has no mean. */
  readonly skipped = new Set<string>();

  of(name: string): Tallies {
    if (!this.further.has(name)) this.further.set(name, new Tallies());
    return this.further.get(name) as Tallies;
  }
}

function addBatch(sums: Sums, result: BatchResult, batch: number): void {
  const of = (field: string) => `${field} that evaluate gave for batch ${batch}`;
  check(of("the result"), result, { ...anObject, allowed: "{ loss, sources }" });
  const loss = toNumbers(of("the loss"), result.loss);
  const weights = result.weights === undefined ? undefined : toNumbers(of("the weights"), result.weights);
  const { sources } = result;
  if (sources !== undefined && ![sources].flat().every((source) => typeof source === "string")) {
    throw invalid(of("the sources"), "a string, or an array with a string for each sample", sources);
  }
  if (result.size !== undefined) check(of("the size"), result.size, anInteger(0));

  const lists = [sources, weights, loss].filter((each) => typeof each === "object");
  const size = result.size ?? lists[0]?.length ?? (weights === undefined ? undefined : 1);
  if (size === undefined) {
    throw new TypeError(
      `tensorglass: nothing tells the size of batch ${batch}. Give a source or a loss for each sample, or \`size\`.`,
    );
  }
  const lossIsMean = typeof loss === "number" || loss.length === 1;
  for (const [field, list] of [
    ["the sources", sources],
    ["the weights", weights],
    ["the losses", lossIsMean ? 0 : loss],
  ] as const) {
    if (typeof list === "object" && list.length !== size)
      throw invalid(`the number of ${of(field)}`, `${size}, one for each sample`, list.length);
  }

  const fields: [Tallies, number | ArrayLike<number>][] = [[sums.loss, loss]];
  for (const [name, value] of Object.entries(result)) {
    if (["loss", "sources", "weights", "size"].includes(name) || value == null) continue;
    const numbers = furtherNumbers(value, size);
    if (numbers === null) sums.skipped.add(name);
    else fields.push([sums.of(name), numbers]);
  }

  for (let sample = 0; sample < size; sample++) {
    const weight = typeof weights === "object" ? (weights[sample] as number) : (weights ?? size) / size;
    if (!(weight >= 0 && Number.isFinite(weight))) throw invalid(of("the weights"), "finite and not negative", weight);
    const source = typeof sources === "string" ? sources : sources?.[sample];
    for (const [tallies, numbers] of fields) {
      const value = typeof numbers === "number" ? numbers : (numbers[numbers.length === 1 ? 0 : sample] as number);
      // A sample that is all padding often has a loss of 0/0.
      const sum = weight > 0 ? value * weight : 0;
      tallies.add([null, sum, weight]);
      if (source !== undefined) tallies.add([source, sum, weight]);
    }
  }
}

/** A source named "total" becomes "source_total", and one named so already gets the prefix again. */
function keyOf(source: string | null, name: string): string {
  return `eval_${source === null ? "total" : /^(source_)*total$/.test(source) ? `source_${source}` : source}_${name}`;
}

const meansOf = (name: string, { bySource }: Tallies) =>
  [...bySource.values()].map(([source, sum, weight]) => [keyOf(source, name), weight > 0 ? sum / weight : null]);

function healthOf({ model, grads }: Pick<EvaluationOptions<unknown>, "model" | "grads">): HealthStats {
  if (!grads || !("cancel" in grads)) return healthStats({ params: model, grads: grads as TensorCollection });
  const own = healthStats({ params: model });
  return { ...own, grads: (grads as unknown as { stats: HealthStats | null }).stats?.grads ?? own.grads };
}

const HEALTH_KEY = /^eval_(max_abs|avg_abs|avg)_(param|grad)$/;

const aSource = {
  allowed: "an iterable, an async iterable or a tfjs dataset",
  accepts: (value: unknown) =>
    anObject.accepts(value) &&
    (Symbol.iterator in (value as object) || Symbol.asyncIterator in (value as object) || batchesOf(value) !== null),
};

/** With no samples, the total is null. With a cluster, every rank must call it, and all get the same result. */
export async function computeMetrics<Batch>(options: EvaluationOptions<Batch>): Promise<EvalMetrics> {
  checkOptions("computeMetrics", options, {
    batches: aSource,
    evaluate: aFunction,
    model: anObject,
    collectHealthStats: aBoolean,
    grads: anObject,
    cluster: aCluster,
    timeoutMs: anInteger(1),
    logger: aLogger,
  });
  const { batches, evaluate, cluster, collectHealthStats } = options;
  check("the option batches of computeMetrics", batches, aSource);
  check("the option evaluate of computeMetrics", evaluate, aFunction);
  if (collectHealthStats)
    check("the option model of computeMetrics, with collectHealthStats,", options.model, anObject);

  const start = nowMs();
  const own = new Sums();
  own.loss.add([null, 0, 0]);
  let index = 0;
  for await (const batch of (batchesOf(batches) ?? batches) as AsyncIterable<Batch>) {
    await withTemporaries(
      () => evaluate(batch),
      (result) => addBatch(own, result, index++),
    );
  }
  const share = {
    tallies: [...own.loss.bySource.values()],
    further: [...own.further].map(([name, { bySource }]) => ({ name, tallies: [...bySource.values()] })),
    skipped: [...own.skipped],
    seconds: (nowMs() - start) / 1000,
    health: collectHealthStats ? healthOf(options) : null,
  };

  const gathered = cluster ? await groups.get(cluster)?.gather(share, { timeoutMs: options.timeoutMs }) : undefined;
  const shares = gathered ? present(gathered).map(({ value }) => value) : [share];
  const all = new Sums();
  for (const tally of shares.flatMap((each) => each.tallies)) all.loss.add(tally);
  // A rank of an earlier release sends only its losses.
  const skipped = new Set(shares.flatMap((each) => each.skipped ?? []));
  for (const { name, tallies } of shares.flatMap((each) => each.further ?? []))
    for (const tally of skipped.has(name) ? [] : tallies) all.of(name).add(tally);
  const losses = meansOf("loss", all.loss);
  const further = [...all.further].flatMap(([name, tallies]) => meansOf(name, tallies));
  const means = [...losses, ...further.filter(([key]) => !losses.some(([taken]) => taken === key))];
  if (skipped.size > 0) {
    const names = [...skipped].map(show).join(", ");
    const message = `computeMetrics has no mean of ${names}. For one, give a number for the batch, or one for each sample.`;
    log(options.logger, "warn", `[tensorglass] ${message}`);
  }
  const health = collectHealthStats
    ? toMetrics(mergeHealthStats(shares.flatMap((each) => each.health ?? [])), "eval_")
    : {};
  if (gathered?.missing.length)
    log(options.logger, "warn", `[tensorglass] This evaluation lacks ${nameRanks(gathered.missing)}.`);
  return {
    ...Object.fromEntries([...means, ...Object.entries(health).filter(([key]) => HEALTH_KEY.test(key))]),
    eval_runtime: shares.reduce((longest, each) => Math.max(longest, each.seconds), 0),
    ...(gathered && { eval_missing_ranks: gathered.missing.length }),
  };
}
