// The models, contexts and sequences that the job makes, from their making until they are disposed of or collected.
import { messageOf } from "../../../base/errors.js";
import { intercept } from "../../../base/intercept.js";
import type { Site } from "../../../base/sources/site.js";
import type { Bytes } from "../../../figures/generations.js";
import { LLAMA } from "../../../format/framework-info.js";
import { captureSite } from "../../stacks/call-site.js";
import { announceExhausted, announceHeld, announceMaking, announceReleased } from "../language-events.js";
import type { Holding, LanguageModel, Releaser } from "../language-types.js";
import { nameOfModel } from "../model-names.js";
import { Batches, type Slot } from "./batches.js";
import type { Context, Disposed, Library, Model, Owner, Sequence } from "./library.js";
import { llamaState, whileKnown } from "./llama-state.js";

const NO_MEMORY = /too large for the available|not enough V?RAM|insufficient memory|Failed to create context/i;

const models = new WeakMap<Model, LanguageModel>();
const contexts = new WeakMap<Context, Batches>();
const collected = new FinalizationRegistry<(by: "collector") => void>((release) => release("collector"));

/** `onRelease` must not refer to `object`. */
function hold(object: Disposed, owner: Owner, holding: Holding, onRelease?: () => void): void {
  const release = releaseOf(holding, onRelease);
  object.onDispose.createListener(() => release(owner.disposed ? "owner" : "job"));
  collected.register(object, release);
  announceHeld(holding);
}

/** It is made out here, so that it closes over no object of the library's. */
const releaseOf = (holding: Holding, onRelease?: () => void) => (by: Releaser) => {
  whileKnown(() => onRelease?.());
  announceReleased(holding, by);
};

function bytesOf({ memoryUsage }: Model | Context, estimate: () => { cpuRam: number; gpuVram: number }): Bytes {
  if (memoryUsage) return { hostBytes: memoryUsage.ram, gpuBytes: memoryUsage.vram };
  const { cpuRam, gpuVram } = estimate();
  return { hostBytes: Math.round(cpuRam), gpuBytes: Math.round(gpuVram) };
}

/** `site` is null for one whose making was not seen, here and below. */
function modelOf(loaded: Model, site: Site | null): LanguageModel {
  const known = models.get(loaded);
  if (known) return known;
  const { llama, fileInsights } = loaded;
  const layers = fileInsights.totalLayers;
  const gpuLayers = llama.gpu ? Math.min(loaded.gpuLayers, layers) : 0;
  const model: LanguageModel = {
    name: nameOfModel(loaded._modelPath),
    framework: LLAMA,
    backend: llama.gpu || "cpu",
    layers,
    gpuLayers,
    hasExperts: (loaded.fileInfo.architectureMetadata?.expert_count ?? 0) > 1,
    site,
    weights: bytesOf(loaded, () => fileInsights.estimateModelResourceRequirements({ gpuLayers })),
    isMemoryEstimated: !loaded.memoryUsage,
  };
  models.set(loaded, model);
  if (gpuLayers > 0 || !llamaState.backend) llamaState.backend = gpuLayers > 0 ? model.backend : "cpu";
  const settings = {
    [LLAMA]: llamaState.version,
    model: model.name,
    layers,
    gpuLayers,
    weights: loaded.typeDescription,
  };
  hold(loaded, llama, { kind: "model", model, site, memory: model.weights, settings });
  return model;
}

function batchesOf(context: Context, site: Site | null, isEmbeddingContext = false): Batches {
  const known = contexts.get(context);
  if (known) return known;
  const { contextSize, batchSize, totalSequences: sequences, idealThreads: threads } = context;
  const model = modelOf(context.model, null);
  const options = { contextSize, batchSize, sequences, isEmbeddingContext, modelGpuLayers: model.gpuLayers };
  const holding: Holding = {
    kind: "context",
    model,
    site,
    memory: bytesOf(context, () => context.model.fileInsights.estimateContextResourceRequirements(options)),
    settings: { contextSize, batchSize, sequences, threads },
    room: { size: contextSize, sequences, threads },
  };
  const batches = new Batches(holding);
  batches.follow(context._ctx);
  contexts.set(context, batches);
  hold(context, context.model, holding, batches.abandonAll.bind(batches));
  return batches;
}

export function slotOf({ context, _sequenceId }: Sequence): Slot {
  if (!Number.isInteger(_sequenceId)) throw new TypeError("a sequence has no id");
  return batchesOf(context, null).slotOf(_sequenceId);
}

function followMaking<Made>(
  kind: "model" | "context",
  nameOf: () => string | undefined,
  make: () => Promise<Made>,
  adopt: (made: Made, site: Site | null) => unknown,
): Promise<Made> {
  const making = whileKnown(() => {
    const [name, site] = [nameOf(), captureSite()];
    return name === undefined ? undefined : { site, end: announceMaking(kind, name, site) };
  });
  if (!making) return make();
  return make().then(
    (made) => {
      making.end(null);
      whileKnown(() => adopt(made, making.site));
      return made;
    },
    (error) => {
      const message = messageOf(error);
      making.end({ isForMemory: NO_MEMORY.test(message), message });
      throw error;
    },
  );
}

function adoptSequence(sequence: Sequence): void {
  const slot = slotOf(sequence);
  slot.take({ kind: "sequence", model: slot.context.model, site: captureSite(), memory: null, settings: {} });
  hold(sequence, sequence.context, slot.holding as Holding, slot.free.bind(slot, slot.holding));
}

export function followHoldings({ Llama, LlamaModel, LlamaContext }: Library): void {
  intercept(
    Llama.prototype,
    "loadModel",
    (next) =>
      function (this: unknown, ...args) {
        const path: unknown = args[0]?.modelPath;
        const nameOf = () => (typeof path === "string" ? nameOfModel(path) : undefined);
        return followMaking("model", nameOf, () => next.apply(this, args), modelOf);
      },
  );
  intercept(
    LlamaModel.prototype,
    "createContext",
    (next) =>
      function (this: Model, ...args) {
        return followMaking(
          "context",
          () => models.get(this)?.name ?? nameOfModel(this._modelPath),
          () => next.apply(this, args),
          (context, site) => batchesOf(context, site, Boolean(Object(args[0])._embeddings)),
        );
      },
  );
  intercept(
    LlamaContext.prototype,
    "getSequence",
    (next) =>
      function (this: Context, ...args) {
        const unused = whileKnown(() => (this.sequencesLeft === 0 ? contexts.get(this)?.unusedSequence() : null));
        if (unused) announceExhausted(unused);
        const sequence = next.apply(this, args);
        whileKnown(() => adoptSequence(sequence));
        return sequence;
      },
  );
}
