// The finding that a framework computes on the CPU though a GPU is there, or in JavaScript though it could natively.
import { formatSeconds, percent } from "../../base/units.js";
import { hasSessions } from "../../format/framework-info.js";
import { ARITHMETIC, opOf } from "../budget/parts.js";
import { budgetOf } from "../budget/time-budget.js";
import type { ProcessModel } from "../model/process-model.js";
import { adviceFor } from "./advice/advice-for.js";
import { secondsIn } from "./blame.js";
import { type Check, type Finding, MOST_OF_THE_TIME, worstOf } from "./finding.js";
import { layersOnCpu } from "./layers-on-cpu.js";
import { modelsOnCpu } from "./served-models.js";

const MIN_SECONDS = 1;

function besideGpu(process: ProcessModel): Finding[] {
  const { framework, cards } = process;
  const told =
    framework && cards[0] && !hasSessions(framework.name) && adviceFor(framework.name)?.cpuBackend?.(framework);
  if (!told) return [...modelsOnCpu(process), ...layersOnCpu(process)];
  const evidence = `Its backend is "${framework.backend}" and uses no GPU, on a machine with ${cards[0]?.gpu.name}.`;
  return [{ kind: "cpuBackend", cost: 0.9, title: told.title, evidence, advice: told.advice }];
}

/** For small and simple ops the plain backend is no slower, so only matrix products and convolutions count. */
function inJavaScript(process: ProcessModel): Finding[] {
  const plain = adviceFor(process.framework?.name ?? "")?.plainBackend;
  if (!plain || process.framework?.backend !== plain.name) return [];
  const budget = budgetOf(process);
  const samples = budget.parts.flatMap((part) => part.samples);
  const seconds = secondsIn(samples.filter(({ stack }) => ARITHMETIC.test(opOf(stack) ?? "")));
  const share = seconds / budget.seconds;
  if (share < MOST_OF_THE_TIME || seconds < MIN_SECONDS) return [];
  const evidence = `Its backend is "${plain.name}", whose matrix products and convolutions took ${formatSeconds(seconds)}, or ${percent(share)} of the time.`;
  return [{ kind: "cpuBackend", cost: 0.9 * share, title: plain.title, evidence, advice: plain.advice }];
}

export const cpuBackend: Check = {
  whenClear: "No time is lost to a slower backend than the machine has.",
  applies: ({ ranks }) => ranks.some(({ framework }) => framework),
  find: (model) =>
    worstOf(model, model.ranks, (process) => {
      const found = besideGpu(process);
      return found.length > 0 ? found : inJavaScript(process);
    }),
};
