// The findings that a loop's time goes to one op, or to the fixed cost of many.
import { formatBytes, formatCount, formatSeconds, percent } from "../../base/units.js";
import { TFJS } from "../../format/framework-info.js";
import { ARITHMETIC, OPTIMIZER_UPDATE, opFrameOf } from "../budget/parts.js";
import { budgetOf, shareOf } from "../budget/time-budget.js";
import type { ProcessModel } from "../model/process-model.js";
import { adviceFor } from "./advice/advice-for.js";
import { busiestBy, busiestFrameOf, secondsIn } from "./blame.js";
import { type Check, costOf, type Finding, MIN_SAMPLED_SECONDS, MOST_OF_THE_TIME, worstOf } from "./finding.js";
import { keepsCardBusy } from "./readback.js";
import { largePartsOf } from "./unjudged-time.js";

// An op with a known cure is named where the work that the cure spares has this share of the time.
const MIN_HABIT_SHARE = 0.05;
// The fixed cost of an op is some tens of microseconds. Arithmetic on so few bytes is far less.
const [MAX_TINY_BYTES, MAX_TINY_SECONDS] = [1024, 200e-6];
// A repeat of fewer ops, or of less time, has little to gain.
const [MIN_TINY_OPS, MIN_TINY_REPEAT_SECONDS] = [100, 0.005];

const usesTfjs = ({ framework }: ProcessModel) => framework?.name === TFJS;

function slowOpIn(process: ProcessModel): Finding[] {
  const budget = budgetOf(process);
  if (budget.of === "run" || keepsCardBusy(process)) return [];
  return budget.parts.flatMap(({ kind, name, seconds, samples }): Finding[] => {
    const [op, share] = [name.replace(/^op /, ""), seconds / budget.seconds];
    if (kind !== "op" || seconds < MIN_SAMPLED_SECONDS) return [];
    const habit = adviceFor(TFJS)?.opHabits?.[op];
    const inHabit = secondsIn(
      samples.filter(({ stack }) => stack.frames.some((frame) => habit?.frames.test(frame.name))),
    );
    const known = inHabit >= MIN_HABIT_SHARE * budget.seconds ? habit : undefined;
    if (!known && (share < MOST_OF_THE_TIME || ARITHMETIC.test(op))) return [];
    const whole = budget.of === "loop" ? "the loop" : "the requests' time";
    return [
      {
        kind: "slowOp",
        cost: costOf(process, seconds),
        title: `The op ${op} takes ${percent(share)} of ${whole}`,
        evidence: `It held up the host for ${formatSeconds(seconds)} of ${formatSeconds(budget.seconds)}.${known ? ` ${known.evidence}` : ""}`,
        advice:
          known?.advice ??
          "Call it less often or on less data, or once before the loop. tensorglass run --ops names the layers that use it.",
        subject: {
          during: budget,
          section: busiestBy(samples, ({ path }) => path)[0]?.path,
          thread: budget.thread ?? 0,
          frame: busiestFrameOf(samples, opFrameOf),
        },
      },
    ];
  });
}

/** The large parts that are not the model's arithmetic, but too small to be sure of a gain. */
function unjudgedOps(process: ProcessModel): string[] {
  const budget = budgetOf(process);
  if (budget.of === "run" || keepsCardBusy(process)) return [];
  return largePartsOf(budget).flatMap(({ kind, name, seconds }) => {
    const start = `${percent(seconds / budget.seconds)} of the time is ${name}`;
    if (name === OPTIMIZER_UPDATE)
      return `${start}, which costs the same for any batch. A larger batch would be faster, but trains differently, so that was not judged.`;
    return kind === "op" && !ARITHMETIC.test(name)
      ? `${start}, which is not the model's arithmetic. Whether it is needed was not judged. tensorglass run --ops names where it is used.`
      : [];
  });
}

export const slowOp: Check = {
  whenClear: "No op but the model's arithmetic takes a large share of the time.",
  applies: ({ ranks }) => ranks.some((rank) => usesTfjs(rank) && rank.stacks.length > 0),
  find: (model) => worstOf(model, model.ranks, slowOpIn),
  doubts: ({ ranks }, found) =>
    found.some(({ kind }) => kind === "tinyOps" || kind === "cpuBackend") ? [] : ranks.flatMap(unjudgedOps).slice(0, 1),
};

function tinyOpsIn(process: ProcessModel): Finding[] {
  const budget = budgetOf(process);
  const share = shareOf(budget, "op", "tfjs");
  const [repeated] = [...process.sections.values()]
    .filter(({ names }) => budget.paths.includes(names[0] as string))
    .sort((a, b) => b.count - a.count || a.names.length - b.names.length);
  const made = repeated && process.loadOf(repeated)?.between(budget.start, budget.end)?.tensors;
  if (budget.of === "run" || !made || share < MOST_OF_THE_TIME) return [];
  const [count, seconds] = [made.perSecond * (budget.end - budget.start), share * budget.seconds];
  const isTiny = made.meanBytes <= MAX_TINY_BYTES && seconds / count <= MAX_TINY_SECONDS;
  const isMany = count / repeated.count >= MIN_TINY_OPS && seconds / repeated.count >= MIN_TINY_REPEAT_SECONDS;
  if (!isTiny || !isMany || seconds < 1) return [];
  return [
    {
      kind: "tinyOps",
      cost: costOf(process, seconds),
      title: "The time is the fixed cost of many tiny ops, not arithmetic",
      evidence: `Each "${repeated.path}" makes about ${formatCount(Math.round(count / repeated.count))} tensors, of ${formatBytes(made.meanBytes)} and ${formatSeconds(seconds / count)} on average. Together they take ${percent(share)} of the time.`,
      advice: adviceFor(TFJS)?.tinyOps as string,
      subject: { section: repeated.path, thread: budget.thread ?? 0 },
    },
  ];
}

export const tinyOps: Check = {
  whenClear: "The time is not that of very many tiny ops.",
  applies: slowOp.applies,
  find: (model) => worstOf(model, model.ranks, tinyOpsIn),
};
