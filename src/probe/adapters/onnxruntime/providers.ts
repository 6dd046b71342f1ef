// The execution providers that sessions ask for.
import type { SessionOptions } from "./session.js";

const ON_GPU = ["cuda", "tensorrt", "webgpu", "dml"];

export const isOnGpu = (provider: string) => ON_GPU.includes(provider);

export function providersOf({ executionProviders: asked }: SessionOptions): string[] {
  const names = Array.isArray(asked) ? asked.map((each) => String(each?.name ?? each)) : [];
  return names.length > 0 ? names : ["cpu"];
}

/** Of the sessions that have loaded: the first provider on a GPU, or else the first of all. */
export const backend = { backend: null as string | null, onGpu: false };

export function noteLoaded(options: SessionOptions): void {
  const providers = providersOf(options);
  const onGpu = providers.find(isOnGpu);
  if (onGpu && !backend.onGpu) Object.assign(backend, { backend: onGpu, onGpu: true });
  backend.backend ??= providers[0] as string;
}
