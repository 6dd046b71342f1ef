// Watches the few kernels that can make views, in tfjs's registry, so that all the others run unwrapped.
import type { Replacements } from "../../../base/replacements.js";
import { type Engine, findKernel, type Kernel, type KernelArguments, type Tensor, type Values } from "./engine.js";
import { CPU_VIEW_KERNELS, isTensorFlowView, TENSORFLOW_VIEW_KERNELS, viewSource } from "./views.js";

type Wrap = (next: Kernel["kernelFunc"]) => Kernel["kernelFunc"];

export class ViewKernels {
  /** The running kernel of the TensorFlow backend, which makes its tensors itself. Null while none can make a view. */
  running: KernelArguments | null = null;
  #name = "";
  #depth = 0;
  /** Sources by data id, from a kernel of the CPU backend, whose tensors are made just after it. */
  readonly #returned = new Map<object, Tensor>();
  readonly #wrappedBackends = new Set<unknown>();

  constructor(
    private readonly engine: Engine,
    private readonly replacements: Replacements,
  ) {}

  /** Wraps the kernels of the present backend, unless that has been done. */
  wrap(): void {
    const { backendName } = this.engine;
    if (this.#wrappedBackends.has(backendName)) return;
    this.#wrappedBackends.add(backendName);
    const wrap = (name: string, wrapper: Wrap) => {
      const kernel = findKernel(name, backendName as string);
      if (kernel) this.replacements.put(`${backendName} ${name}`, kernel, "kernelFunc", wrapper);
    };
    if (backendName === "tensorflow") for (const name of TENSORFLOW_VIEW_KERNELS) wrap(name, this.#ofTensorFlow(name));
    if (backendName === "cpu") for (const name of CPU_VIEW_KERNELS) wrap(name, this.#ofCpu);
  }

  /** For when the replacements have been taken off. */
  forget(): void {
    this.#wrappedBackends.clear();
    this.#returned.clear();
  }

  /** The tensor whose memory a new one shares. `backend` is what `trackTensor` was given. */
  sourceOf(tensor: Tensor, backend: object | undefined): Tensor | undefined {
    const args = this.running;
    if (args === null) return this.#returned.size > 0 ? this.#takeReturned(tensor) : undefined;
    // tfjs names the backend for a tensor that it uploads, such as the kernel's shape argument.
    if (backend !== undefined || this.#depth !== this.engine.state.kernelDepth) return undefined;
    if (this.#name === "Reshape") return tensor.dtype === "string" ? undefined : args.inputs.x;
    const source = viewSource(args);
    return source && isTensorFlowView(this.#name, args, source, tensor) ? source : undefined;
  }

  #takeReturned({ dataId }: Tensor): Tensor | undefined {
    const source = this.#returned.get(dataId);
    this.#returned.delete(dataId);
    return source;
  }

  #ofTensorFlow(name: string): Wrap {
    return (next) => (args) => {
      const outer = this.running;
      const outerName = this.#name;
      const outerDepth = this.#depth;
      this.running = args;
      this.#name = name;
      this.#depth = this.engine.state.kernelDepth;
      try {
        return next(args);
      } finally {
        this.running = outer;
        this.#name = outerName;
        this.#depth = outerDepth;
      }
    };
  }

  readonly #ofCpu: Wrap = (next) => (args) => {
    const result = next(args);
    const source = viewSource(args);
    this.#returned.clear();
    if (!source || source.dtype === "string" || source.dtype === "complex64") return result;
    const memoryOf = ({ dataId }: { dataId: object }) => (args.backend.readSync(dataId) as Values).buffer;
    for (const output of [result].flat()) {
      const isView = output.dataId !== source.dataId && memoryOf(output) === memoryOf(source);
      if (isView) this.#returned.set(output.dataId, source);
    }
    return result;
  };
}
