// Follows which layer is running, and in the backward pass which op's gradient.

import { intercept, undoAll } from "../../../base/intercept.js";
import { captureSite } from "../../stacks/call-site.js";
import type { Attribution, KernelRun, Undo } from "../adapter-types.js";
import { type Engine, interceptEngine } from "./engine.js";
import { findLayerPrototypes, type Layer } from "./layers.js";
import { isTensor } from "./tfjs-values.js";
import { weightsOf } from "./weights.js";

export type Origin = Pick<KernelRun, "gradientOf" | "layer" | "site">;

export const UNKNOWN: Origin = { gradientOf: null, layer: null, site: null };

/** Keeps `current.origin` up to date. */
export function followOrigin(engine: Engine, attribution: Attribution, current: { origin: Origin }): Undo {
  const undos: Undo[] = [];
  const wrapped = new Set<Layer>();
  let running: Layer | null = null;

  const within = <T>(origin: Origin, body: () => T): T => {
    const outer = current.origin;
    current.origin = origin;
    try {
      return body();
    } finally {
      current.origin = outer;
    }
  };

  const asLayer = (next: Layer["apply"]): Layer["apply"] =>
    function (inputs, options) {
      if (this.layers) wrapLayersOf(this);
      if (this.layers || this === running) return next.call(this, inputs, options);
      const outer = running;
      const { gradientOf, layer, site } = current.origin;
      running = this;
      try {
        const origin = { gradientOf, layer: layer ? `${layer}/${this.name}` : this.name, site };
        const result = within(origin, () => next.call(this, inputs, options));
        if (!outer) {
          attribution.afterLayer?.({
            id: this,
            name: this.name,
            type: this.getClassName(),
            weights: weightsOf(this) ?? [],
            outputs: [result].flat().filter(isTensor),
          });
        }
        return result;
      } finally {
        running = outer;
      }
    };

  // A model that is used as a layer runs its own layers through `call`, not `apply`.
  function wrapLayersOf(model: Layer): void {
    for (const layer of model.layers ?? []) {
      if (wrapped.has(layer)) continue;
      wrapped.add(layer);
      undos.push(intercept(layer, "call", asLayer));
    }
  }

  undos.push(
    ...findLayerPrototypes(attribution.model).map((prototype) => intercept(prototype, "apply", asLayer)),
    interceptEngine(engine, "addTapeNode", (next) => (name, ...rest) => {
      next.call(engine, name, ...rest);
      const node = engine.state.activeTape?.at(-1);
      const gradient = node?.gradient;
      if (!gradient) return;
      const origin = { gradientOf: name, layer: current.origin.layer, site: attribution.sites ? captureSite() : null };
      // A gradient function returns one thunk for each input, and those do most of the work.
      node.gradient = (dys) => {
        const thunks = within(origin, () => gradient(dys));
        const placed: typeof thunks = {};
        for (const input in thunks) placed[input] = () => within(origin, thunks[input] as (typeof thunks)[string]);
        return placed;
      };
    }),
  );
  return () => undoAll(undos);
}
