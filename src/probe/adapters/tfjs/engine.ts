// The private parts of tfjs 4 that the adapter uses, and how it finds them without importing tfjs.

import { intercept } from "../../../base/intercept.js";
import type { TensorLike, Undo } from "../adapter-types.js";

export interface Tensor extends TensorLike {
  readonly id: number;
  readonly dataId: object;
  readonly isDisposed: boolean;
  readonly kept: boolean;
  readonly scopeId?: number;
  /** Only a variable has `trainable`, so it tells one from a tensor. */
  readonly trainable?: boolean;
  /** Only a variable has a name. */
  readonly name?: string;
  dataSync(): Values;
  dispose(): void;
}

export type Values = Float32Array | Int32Array | Uint8Array;

export interface Backend {
  isUsingGpuDevice?: boolean;
  readSync(dataId: object): Values | Uint8Array[];
}

export interface DataInfo {
  backend: Backend;
  dtype: string;
  bytes: number;
}

export interface Scope {
  id: number;
  name: string;
  track: Tensor[];
}

export interface KernelCall {
  /** The wrapper of a custom gradient has no kernel name. */
  kernelName?: string;
  inputs: Record<string, Tensor | undefined>;
  attrs?: Record<string, unknown>;
}

export interface KernelArguments extends Omit<KernelCall, "kernelName"> {
  backend: Backend;
}

export interface Kernel {
  kernelFunc(args: KernelArguments): { dataId: object } | { dataId: object }[];
}

export interface TapeNode {
  gradient?: (dys: Tensor[]) => Record<string, () => Tensor>;
}

export interface EngineState {
  numTensors: number;
  numBytes: number;
  numDataBuffers: number;
  tensorInfo: WeakMap<object, DataInfo>;
  registeredVariables: Record<string, Tensor>;
  scopeStack: Scope[];
  activeScope: Scope | null;
  nextScopeId: number;
  kernelDepth: number;
  activeTape: TapeNode[] | null;
}

export interface Engine {
  state: EngineState;
  backendName?: string | null;
  // The getter `backend` would start a backend, so this field is read in its place.
  backendInstance?: Backend | null;
  trackTensor(this: Engine, tensor: Tensor, backend?: Backend): void;
  disposeTensor(this: Engine, tensor: Tensor): void;
  runKernelFunc(this: Engine, call: KernelCall): Tensor | Tensor[];
  runKernel(name: string, inputs: object, attrs?: object): Tensor;
  makeTensor(this: Engine, values: ArrayLike<unknown>, ...rest: unknown[]): Tensor;
  makeVariable(this: Engine, ...args: unknown[]): unknown;
  registerBackend(this: Engine, ...args: unknown[]): unknown;
  keep(this: Engine, tensor: Tensor): Tensor;
  tidy<T>(body: () => T): T;
  startScope(name: string): void;
  endScope(this: Engine, result?: unknown): void;
  addTapeNode(this: Engine, kernelName: string, ...rest: unknown[]): void;
  gradients(this: Engine, forward: () => Tensor, ...rest: unknown[]): unknown;
  readSync(dataId: object): Values | Uint8Array[];
  reset(this: Engine): void;
  /** tfjs calls it whenever it turns to a backend. */
  setupRegisteredKernels(this: Engine): void;
}

const globals = globalThis as { _tfengine?: Engine; _tfGlobals?: Map<string, unknown> };
const waiting = new Set<(engine: Engine) => void>();

export function findEngine(): Engine | undefined {
  const engine = globals._tfengine;
  return typeof engine?.trackTensor === "function" && engine.state?.tensorInfo ? engine : undefined;
}

export const findKernel = (name: string, backendName: string) =>
  (globals._tfGlobals?.get("kernelRegistry") as Map<string, Kernel> | undefined)?.get(`${backendName}_${name}`);

export const findTensorPrototype = () =>
  (globals._tfGlobals?.get("Tensor") as { prototype: Record<string, (this: Tensor) => unknown> } | undefined)
    ?.prototype;

/** Tensor ids count up. */
export const nextTensorId = (engine: Engine) =>
  (engine.constructor as unknown as { nextTensorId: number }).nextTensorId;

// A method is wrapped where it is defined: deleting a wrapper from the engine would leave V8 slow at all its fields.
export const ownerOf = (engine: Engine, key: keyof Engine): Engine =>
  Object.hasOwn(engine, key) ? engine : Object.getPrototypeOf(engine);

export const interceptEngine = <K extends keyof Engine>(engine: Engine, key: K, wrap: (next: Engine[K]) => Engine[K]) =>
  intercept(ownerOf(engine, key), key, wrap);

export function isOnGpu(engine: Engine | undefined): boolean {
  return engine?.backendInstance?.isUsingGpuDevice === true;
}

function trapAssignment(): void {
  // Another copy of tensorglass may be waiting too.
  const earlier = Object.getOwnPropertyDescriptor(globals, "_tfengine");
  Object.defineProperty(globals, "_tfengine", {
    configurable: true,
    get: () => undefined,
    set(engine: Engine) {
      delete globals._tfengine;
      globals._tfengine = engine;
      earlier?.set?.call(globals, engine);
      const callbacks = [...waiting];
      waiting.clear();
      if (findEngine()) for (const callback of callbacks) callback(engine);
    },
  });
  removeTrap = () => {
    if (globals._tfengine) return;
    delete globals._tfengine;
    if (earlier) Object.defineProperty(globals, "_tfengine", earlier);
  };
}

let removeTrap = () => {};

/** Calls back now if tfjs is loaded, else at the moment it loads, before its first tensor. Returns the undo. */
export function whenEngineExists(callback: (engine: Engine) => void): () => void {
  if (globals._tfengine) {
    const engine = findEngine();
    if (engine) callback(engine);
    return () => {};
  }
  if (waiting.size === 0) trapAssignment();
  waiting.add(callback);
  return () => {
    if (waiting.delete(callback) && waiting.size === 0) removeTrap();
  };
}

/** As `whenEngineExists`, but no sooner than tfjs has a backend, by when its classes can be found. */
export function whenCoreIsLoaded(callback: (engine: Engine) => void): Undo {
  let stopWaiting: Undo | undefined;
  const stopLooking = whenEngineExists((engine) => {
    if (engine.backendName) return callback(engine);
    stopWaiting = interceptEngine(engine, "setupRegisteredKernels", (next) => () => {
      stopWaiting?.();
      callback(engine);
      next.call(engine);
    });
  });
  return () => {
    stopLooking();
    stopWaiting?.();
  };
}
