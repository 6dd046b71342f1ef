import type { Undo } from "../base/listeners.js";
import type { Core } from "./core.js";

const dropped = new FinalizationRegistry<Undo>((undo) => undo());

/** Listens for as long as the core lives and has not stopped, and does not keep it alive. */
export function whileAlive(core: Core, undo: Undo): void {
  dropped.register(core, undo);
  core.on("stopping", undo);
}
