// What a finding advises that holds for one framework only.
import type { FrameworkInfo } from "../../../format/framework-info.js";

export interface Advice {
  /** For a process on a machine with a GPU. Null where `info` does not show that it computes on the CPU. */
  cpuBackend(info: FrameworkInfo): { title: string; advice: string } | null;
  /** By the `TensorHolder` of tensors that leak, or by the kind of what is not released. */
  leaks?: Record<string, string>;
  /** For a model that is loaded for each use. */
  shareModel?: string;
  /** How to see what fills its memory. */
  nearlyFull?: string;
  /** For a loader that waits, where the framework has a means of its own to load ahead. */
  prefetch?: string;
}
