// What a finding advises that holds for one framework only.
import type { RepeatCause } from "../../../figures/token-totals.js";
import type { FrameworkInfo } from "../../../format/framework-info.js";

export interface Advice {
  /** For a process on a machine with a GPU. Null where `info` does not show that it computes on the CPU. */
  cpuBackend?(info: FrameworkInfo): { title: string; advice: string } | null;
  /** By the `TensorHolder` of tensors that leak, or by the kind of what is not released. */
  leaks?: Record<string, string>;
  /** For a model that is loaded for each use. */
  shareModel?: string;
  /** How to see what fills its memory. */
  nearlyFull?: string;
  /** For a loader that waits, where the framework has a means of its own to load ahead. */
  prefetch?: string;
  /** For time that is the fixed cost of each op, on the host or between a GPU's kernels. */
  tinyOps?: string;
  launchBound?: string;
  /** For a backward pass that holds up the GPU, in a run whose stacks do not reach the op. */
  backwardPass?: string;
  /** By op: the functions that show its needless work on the host, and the cure. */
  opHabits?: Record<string, { frames: RegExp; evidence: string; advice: string }>;
  /** A backend that computes in JavaScript. */
  plainBackend?: { name: string; title: string; advice: string };
  /** How to keep to so many cores. */
  threads?(cores: number): string;
  /** For memory that one large input took. */
  memoryJump?: string;
  /** How to keep what a language model has evaluated. */
  repeats?: Partial<Record<RepeatCause, string>>;
}
