// Findings about the numbers that training produces.
import { formatMetric, formatSeconds } from "../../base/units.js";
import { isModelRunName, isStepName, MODEL_NOT_FINITE } from "../../format/format.js";
import type { Mark } from "../model/metric-stats.js";
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { median } from "../model/series.js";
import { type Check, type Finding, worstOf } from "./finding.js";

const GRADIENT_NORM = /^(l2_norm_grad|grad(ient)?[ _-]?norm)$/i;
const MIN_EXPLOSION = 100;
const MODEL_ADVICE =
  "Where the inputs have it, look at how they are prepared. Else check their scale, or try a float32 export of a float16 model.";

const when = ({ step, seconds }: Mark) => (step === null ? `after ${formatSeconds(seconds)}` : `at step ${step}`);

const trains = (process: ProcessModel) => process.metrics.length > 0 || hasSection(process, isStepName);
const infers = (process: ProcessModel) =>
  hasSection(process, (name) => isModelRunName(name) || /^predict\b/.test(name));
const hasSection = ({ sections }: ProcessModel, isWanted: (name: string) => boolean) =>
  [...sections.values()].some(({ names }) => names.some(isWanted));
const hasMetric =
  (pattern: RegExp) =>
  ({ ranks }: RunModel) =>
    ranks.some(({ metrics }) => metrics.some(({ name }) => pattern.test(name)));

export const nonFinite: Check = {
  whenClear: "No NaN or infinity was seen.",
  applies: ({ ranks }) => ranks.some(({ framework, metrics }) => framework || metrics.length > 0),
  find: (model) =>
    worstOf(model, model.ranks, (process): Finding[] => {
      const logged = process.metrics.flatMap(({ name, phase, marks: [first], nonFinite, count }) =>
        first
          ? [
              {
                seconds: first.seconds,
                step: first.step,
                metric: name,
                message: `The ${phase} metric "${name}" was first ${first.value} ${when(first)}; ${nonFinite} of its ${count} values are not finite.`,
              },
            ]
          : [],
      );
      const earliest = <Event extends { seconds: number }>(events: Event[]) =>
        events.toSorted((a, b) => a.seconds - b.seconds).slice(0, 1);
      const events = [...earliest(process.totals.nonFinite), ...earliest(logged)];
      if (events.length === 0) return [];
      const first = Math.min(...events.map(({ seconds }) => seconds));
      const [inMetric] = earliest(logged);
      const isOfModel = events.every(({ message }) => message.startsWith(MODEL_NOT_FINITE));
      return [
        {
          kind: "nonFinite",
          subject: {
            seconds: first,
            step: inMetric?.seconds === first ? inMetric.step : null,
            metric: inMetric?.metric,
          },
          // All that follows is wasted, and the rank that had it first is the one to look at.
          cost: 1 - 0.05 * Math.min(1, Math.max(0, first / model.seconds) || 0),
          title: `${isOfModel ? "A model" : trains(process) ? "Training" : "An op"} produced NaN or infinity`,
          evidence: events
            .map(({ message }) =>
              message
                .replace("[tensorglass] ", "")
                .replace(/\s*\n\s*(at )?/g, (_, at) => (at ? " at " : "; "))
                .replace(/\.?$/, "."),
            )
            .join(" "),
          advice: isOfModel
            ? MODEL_ADVICE
            : `${process.totals.nonFinite.some(({ message }) => /^(\[tensorglass\] )?First /.test(message)) ? "" : "tensorglass run --nan, or nanGuard() in code, names the op and the line. "}Usual causes: log or division at 0, bad input${trains(process) ? ", a learning rate that is too high" : ""}.`,
        },
      ];
    }),
  doubts: ({ ranks }) =>
    ranks.some(infers) && !ranks.some(({ totals, metrics }) => totals.isGuarded || metrics.length > 0)
      ? ["The model's outputs were not checked for NaN. tensorglass run --nan checks them."]
      : [],
};

export const diverging: Check = {
  whenClear: "The loss does not diverge.",
  applies: hasMetric(/loss/i),
  find: (model) =>
    worstOf(model, model.ranks, (process) =>
      process.metrics.flatMap(({ name, phase, earliest, latest, highest, series, count, nonFinite }): Finding[] => {
        const half = Math.floor((count - nonFinite) / 2);
        if (!/loss/i.test(name) || /scale|weight/i.test(name) || half < 2) return [];
        // A spike that passes is none, so the lowest of the last values counts.
        const start = Math.max(...earliest.slice(0, Math.min(half, 3)).map(Math.abs));
        const now = Math.min(...latest.slice(-half).map(({ value }) => value));
        const best = Math.min(...series.means(0, 16));
        const hasNotRecovered = (highest?.value ?? 0) >= 1000 * start && now >= 3 * start;
        const hasRisen =
          now >= MIN_EXPLOSION * start || (now >= 10 * start && best > 0 && now >= 1000 * best) || hasNotRecovered;
        if (!(start > 0) || !hasRisen) return [];
        const last = latest.at(-1) as Mark;
        return [
          {
            kind: "diverging",
            cost: 0.9,
            title: "The loss diverges",
            evidence: `The ${phase} metric "${name}" rose from ${formatMetric(earliest[0] as number)} at the start to ${formatMetric(last.value)} ${when(last)}.${highest && highest.value > 10 * last.value ? ` It was ${formatMetric(highest.value)} ${when(highest)}.` : ""}`,
            advice: "Lower the learning rate, tenfold at a time, and scale the inputs and targets to about 1.",
            subject: { seconds: highest?.seconds, step: highest?.step, metric: name },
          },
        ];
      }),
    ),
};

export const explodingGradients: Check = {
  whenClear: "Gradients do not explode.",
  applies: hasMetric(GRADIENT_NORM),
  find: (model) =>
    worstOf(model, model.ranks, (process) =>
      process.metrics.flatMap(({ name, earliest, highest, count }): Finding[] => {
        if (!GRADIENT_NORM.test(name) || !highest || count < 3) return [];
        const usual = median(earliest.slice(0, Math.ceil(count / 2)));
        // A large first value that then falls is a start, not an explosion.
        if (!(usual > 0) || highest.value < MIN_EXPLOSION * Math.max(usual, earliest[0] as number)) return [];
        return [
          {
            kind: "explodingGradients",
            cost: 0.6,
            title: "Gradients explode",
            evidence: `"${name}" rose from about ${formatMetric(usual)} at the start to ${formatMetric(highest.value)} ${when(highest)}.`,
            advice: "Lower the learning rate, warm it up, or clip the gradients. healthStats shows which layer it is.",
            subject: { seconds: highest.seconds, step: highest.step, metric: name },
          },
        ];
      }),
    ),
};
