// The adapters of this process. Any number can be active, and each costs nothing until its framework is used.

import { type FrameworkInfo, hasSessions } from "../../format/framework-info.js";
import type { Adapter } from "./adapter.js";
import type { Undo } from "./adapter-types.js";
import { llama } from "./llama/llama-adapter.js";
import { onnxruntime } from "./onnxruntime/onnx-adapter.js";
import { tfjs } from "./tfjs/tfjs-adapter.js";
import { transformers } from "./transformers/transformers-adapter.js";

const BUILT_IN: Adapter[] = [tfjs, onnxruntime, llama, transformers];

let registered = BUILT_IN;

export const adapters = (): readonly Adapter[] => registered;

/** Watches that have already begun do not get the new adapter. */
export function registerAdapter(adapter: Adapter): Undo {
  if (registered.some(({ name }) => name === adapter.name)) {
    throw new Error(`tensorglass: there is an adapter named ${adapter.name} already. Give this one another name.`);
  }
  registered = [...registered, adapter];
  return () => {
    registered = registered.filter((each) => each !== adapter);
  };
}

/** The first answer that is not null or undefined. */
export function firstAnswer<T>(ask: (adapter: Adapter) => T | null | undefined): T | null {
  for (const adapter of registered) {
    const answer = ask(adapter);
    if (answer !== null && answer !== undefined) return answer;
  }
  return null;
}

/** A plain loop, since it is asked twice for each kernel of an op table. */
export function adapterNamed(name: string): Adapter | undefined {
  for (let index = 0; index < registered.length; index++)
    if (registered[index]?.name === name) return registered[index];
  return undefined;
}

/** The frameworks that the job has loaded. */
export function describeAll(): FrameworkInfo[] {
  return registered.flatMap((adapter) => {
    const info = adapter.describe();
    return info ? [{ name: adapter.name, ...info }] : [];
  });
}

/** Of several frameworks, one on a GPU comes first, then one that has computed. Null until the job has loaded any. */
export function describe(): FrameworkInfo | null {
  const all = describeAll();
  // Figures of tensors are read by this description, and a runtime of sessions describes each of its models apart.
  const withTensors = all.filter(({ name, backend }) => backend !== null && !hasSessions(name));
  const loaded = withTensors.length > 0 ? withTensors : all;
  return loaded.find(({ onGpu }) => onGpu) ?? loaded.find(({ backend }) => backend !== null) ?? loaded[0] ?? null;
}

/** Calls back once: now, or as the job loads its first framework. */
export function whenLoaded(callback: () => void): void {
  let called = false;
  for (const adapter of registered) {
    adapter.whenLoaded(() => {
      if (called) return;
      called = true;
      callback();
    });
  }
}
