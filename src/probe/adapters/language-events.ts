// Passes what the adapters see of language models on to every profiler of the thread.
import type { Undo } from "../../base/listeners.js";
import type { Site } from "../../base/sources/site.js";
import { Generation } from "./generation.js";
import type { GenerationInfo, Holding, LanguageListener, Refusal, Releaser } from "./language-types.js";
import { LANGUAGE_MODELS, shielded } from "./shielded.js";
import type { TokenHistory } from "./token-history.js";

let listeners: readonly LanguageListener[] = [];
const live = new Set<Holding>();

const askEach = <T>(ask: (listener: LanguageListener) => T | undefined): T[] =>
  listeners.flatMap((listener) => shielded(LANGUAGE_MODELS, () => ask(listener)) ?? []);

export function watchLanguageModels(listener: LanguageListener): Undo {
  listeners = [...listeners, listener];
  for (const holding of live) shielded(LANGUAGE_MODELS, () => listener.held?.(holding));
  return () => {
    listeners = listeners.filter((each) => each !== listener);
  };
}

/** Returns what to call once it is over. */
export function announceMaking(kind: "model" | "context", model: string, site: Site | null) {
  const ends = askEach((listener) => listener.making?.(kind, model, site));
  return (refusal: Refusal | null) => {
    for (const end of ends) shielded(LANGUAGE_MODELS, () => end(refusal));
  };
}

export function announceHeld(holding: Holding): void {
  live.add(holding);
  askEach((listener) => listener.held?.(holding));
}

/** Only the first for a holding counts. */
export function announceReleased(holding: Holding, by: Releaser): void {
  if (live.delete(holding)) askEach((listener) => listener.released?.(holding, by));
}

export const announceExhausted = (sequence: Holding) => void askEach((listener) => listener.exhausted?.(sequence));

export const hasLanguageListeners = () => listeners.length > 0;

/** With no `history`, its prompt is not looked at for repeats. */
export const beginGeneration = (info: GenerationInfo, history: TokenHistory | null) =>
  new Generation(
    info,
    history,
    askEach((listener) => listener.generating?.(info)),
  );
