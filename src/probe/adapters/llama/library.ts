// What the adapter expects of node-llama-cpp. Names that begin with an underscore are its internals.

export const KNOWN_VERSIONS = "Versions 3.3 to 3.22 are known; use one of them, or a newer tensorglass.";

export interface Owner {
  disposed: boolean;
}

export interface Disposed extends Owner {
  onDispose: { createListener(listener: () => void): unknown };
}

export interface NativeContext {
  /** Older versions take a boolean, for the last token, in place of the indexes. */
  addToBatch(sequenceId: number, position: number, tokens: Uint32Array, logits: Uint32Array | boolean): unknown;
  decodeBatch(): Promise<unknown>;
}

interface Estimate {
  cpuRam: number;
  gpuVram: number;
}

export interface Model extends Disposed {
  _modelPath: string;
  llama: Owner & { gpu: string | false };
  gpuLayers: number;
  typeDescription: string;
  memoryUsage?: { ram: number; vram: number };
  fileInfo: { architectureMetadata?: { expert_count?: number } };
  fileInsights: {
    totalLayers: number;
    estimateModelResourceRequirements(options: object): Estimate;
    estimateContextResourceRequirements(options: object): Estimate;
  };
  createContext(...args: unknown[]): Promise<Context>;
}

export interface Context extends Disposed {
  _ctx: NativeContext;
  model: Model;
  contextSize: number;
  batchSize: number;
  totalSequences: number;
  idealThreads: number;
  sequencesLeft: number;
  memoryUsage?: { ram: number; vram: number };
  getSequence(...args: unknown[]): Sequence;
}

export interface Sequence extends Disposed {
  _sequenceId: number;
  context: Context;
}

type Class<Instance> = { prototype: Instance };

export interface Library {
  Llama: Class<{ loadModel(options: { modelPath: string }): Promise<Model> }>;
  LlamaModel: Class<Model>;
  LlamaContext: Class<Context>;
  LlamaContextSequence: Class<object>;
  LlamaCompletion?: Class<object>;
  LlamaChat?: Class<object>;
  LlamaChatSession?: Class<object>;
  LlamaEmbeddingContext?: Class<object>;
}

/** The methods without which it cannot be followed, by class. `tensorglass doctor` checks the same. */
export const NEEDED_METHODS = {
  Llama: "loadModel",
  LlamaModel: "createContext",
  LlamaContext: "getSequence",
  LlamaContextSequence: "evaluate",
} as const;
