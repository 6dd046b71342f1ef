// The binding's sessions, in the terms that the rest of the package has for any runtime.

import { ONNX_RUNTIME } from "../../../format/framework-info.js";
import type { Undo } from "../adapter-types.js";
import type { GpuBuffer, ListenToSession, ModelSession } from "../inference-types.js";
import { type OnnxRun, observeSessions, type SessionOptions } from "./binding.js";
import { InputShapes } from "./input-shapes.js";
import { bytesOfTensor, type OrtTensor } from "./onnx-values.js";
import { providersOf } from "./providers.js";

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

/** With 0, as with nothing, the runtime takes one for each of the machine's cores. */
function threadsOf(options: SessionOptions | null): number | undefined {
  const asked = options?.intraOpNumThreads;
  return (Number.isSafeInteger(asked) && Math.max(0, asked as number)) || undefined;
}

export function watchSessions(listen: ListenToSession): Undo {
  return observeSessions(({ name, options, site, isLoading }) => {
    const providers = options && providersOf(options);
    const shapes = new InputShapes();
    const mayKeepOutputs = options === null || Boolean(options.preferredOutputLocation);
    const session: ModelSession = {
      framework: ONNX_RUNTIME,
      model: name,
      providers,
      threads: threadsOf(options),
      site,
      isLoading,
      describeInputs: (run) => shapes.of((run as OnnxRun).feeds),
      gpuBuffersOf: mayKeepOutputs ? (run) => gpuBuffersOf(run as OnnxRun) : null,
    };
    return listen(session);
  }, "innermost");
}
