// The warnings that a flag of `tensorglass run` had nothing to act on.
import type { ProcessModel } from "./process-model.js";

const NO_KERNELS =
  "No kernels were traced. --kernels acts in Node processes that load tfjs or another addon, and --sample-kernels in those that use tfjs or ONNX Runtime. Neither does under --no-attach.";

export function idleFlagsOf(processes: ProcessModel[]): string[] {
  const exits = processes.flatMap(({ totals }) => totals.exit ?? []);
  const flags = new Set(exits.flatMap(({ flags, wantedKernels }) => flags ?? (wantedKernels ? ["--kernels"] : [])));
  const given = (...names: string[]) => names.filter((name) => flags.has(name));
  const warnings =
    given("--kernels", "--sample-kernels").length > 0 && !processes.some(({ kernels }) => kernels) ? [NO_KERNELS] : [];
  const idle = [
    ...(processes.some(({ framework }) => framework) ? [] : given("--ops", "--nan")),
    ...(processes.some(({ isLauncher }) => !isLauncher) ? [] : given("--leak-sites")),
  ];
  if (idle.length > 0)
    warnings.push(
      `${idle.join(" and ")} had no effect: no Node process that uses tfjs or ONNX Runtime was profiled from inside.`,
    );
  return warnings;
}
