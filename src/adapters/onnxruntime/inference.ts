// The binding's sessions, in the terms that the rest of the package has for any runtime.
import type { GpuBuffer, ListenToSession, ModelSession } from "../inference-types.js";
import type { Undo } from "../types.js";
import { type OnnxRun, observeSessions } from "./binding.js";
import { InputShapes } from "./input-shapes.js";
import { NAME, providersOf } from "./providers.js";
import { bytesOfTensor, type OrtTensor } from "./values.js";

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
    const shapes = new InputShapes();
    const mayKeepOutputs = options === null || Boolean(options.preferredOutputLocation);
    const session: ModelSession = {
      framework: NAME,
      model: name,
      providers,
      site,
      isLoading,
      describeInputs: (run) => shapes.of((run as OnnxRun).feeds),
      gpuBuffersOf: mayKeepOutputs ? (run) => gpuBuffersOf(run as OnnxRun) : null,
    };
    return listen(session);
  }, "innermost");
}
