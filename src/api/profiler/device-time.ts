// Lets `efficiency` find the traced GPU time behind a section's figures, which are plain data.

import { doubt, type Figure, mapFigure } from "../../figures/figure.js";
import { kernelProfileOf } from "../../figures/kernel-profile.js";
import type { Core } from "../../probe/core.js";

interface Figures {
  path: string | null;
  count?: number;
}

const cores = new WeakMap<object, Core>();

export function withDeviceTime<T extends Figures>(figures: T, core: Core): T {
  if (core.kernels?.startError === null) cores.set(figures, core);
  return figures;
}

/** Of as many repeats as the figures cover. Null where none was traced. It waits for CUPTI's records. */
export function busySecondsOf(figures: Figures): Figure | null {
  const core = cores.get(figures);
  if (!core?.kernels) return null;
  core.kernels.drainNow();
  const busy = kernelProfileOf(core.kernels.read()).sections.find(({ path }) => path === figures.path)?.busySeconds;
  const [count, all] = [figures.count ?? 1, core.paths().find(({ text }) => text === figures.path)?.begun];
  if (!busy?.value || !all) return null;
  const reason = count === all ? null : "The GPU's time is the mean of all repeats of this section.";
  return doubt(
    mapFigure(busy, (seconds) => (seconds * count) / all),
    reason,
  );
}
