// The binding's sessions, in the terms that the rest of the package has for any runtime.
import { formatShape } from "../../base/units.js";
import type { GpuBuffer, ListenToSession, ModelRun } from "../inference-types.js";
import type { Undo } from "../types.js";
import { type OnnxRun, observeSessions } from "./binding.js";
import { NAME, providersOf } from "./providers.js";
import { bytesOfTensor, type OrtTensor } from "./values.js";

// A language model has two more inputs for each layer.
const MAX_DESCRIBED_INPUTS = 4;

function describeInputs({ feeds }: OnnxRun): string {
  const names = Object.keys(feeds);
  const described = names.slice(0, MAX_DESCRIBED_INPUTS).map((name) => {
    const { type, dims } = (feeds[name] ?? {}) as Partial<OrtTensor>;
    return Array.isArray(dims) ? `${name} ${type}${formatShape(dims)}` : name;
  });
  const more = names.length - described.length;
  return `${described.join(", ")}${more > 0 ? `, and ${more} more` : ""}`;
}

function gpuBuffersOf({ outputs }: OnnxRun): GpuBuffer[] {
  return (Object.values(outputs ?? {}) as OrtTensor[])
    .filter((tensor) => tensor?.location === "gpu-buffer" && tensor.disposer)
    .map((tensor) => ({
      bytes: bytesOfTensor(tensor),
      whenFreed(callback) {
        const free = tensor.disposer as () => void;
        tensor.disposer = function (this: unknown) {
          free.call(this);
          callback();
        };
      },
    }));
}

export function watchSessions(listen: ListenToSession): Undo {
  return observeSessions(({ name, options, site, isLoading }) => {
    const providers = options && providersOf(options);
    const listener = listen({ framework: NAME, model: name, providers, site, isLoading });
    const keepsOutputs = Boolean(options?.preferredOutputLocation) || options === null;
    const modelRunOf = (run: OnnxRun): ModelRun => ({
      askedMs: run.askedMs,
      startMs: run.startMs,
      endMs: run.endMs,
      isFailed: run.outputs === null,
      site: run.site,
      describeInputs: () => describeInputs(run),
      gpuBuffers: () => (keepsOutputs ? gpuBuffersOf(run) : []),
    });
    return (
      listener && {
        afterLoad: (isLoaded) => listener.afterLoad(isLoaded),
        beforeRun: () => listener.beforeRun(),
        afterRun: (run) => listener.afterRun(modelRunOf(run)),
        beforeDispose: () => listener.beforeRelease(),
      }
    );
  }, "innermost");
}
