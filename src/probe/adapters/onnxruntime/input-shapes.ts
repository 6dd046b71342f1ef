// Describes the inputs of a session's runs. Most runs have those of the one before, and get its description again.
import { formatShape } from "../../../base/units.js";
import type { Inputs } from "../inference-types.js";
import type { OrtTensor } from "./onnx-values.js";
import type { OnnxRun } from "./session.js";

// A language model has two more inputs for each layer.
const MAX_DESCRIBED = 4;

type Input = Partial<Pick<OrtTensor, "type" | "dims">> & { name: string };

export class InputShapes {
  #described: Input[] = [];
  #count = -1;
  #last: Inputs = { shapes: "", elements: 0 };

  of(feeds: OnnxRun["feeds"]): Inputs {
    const names = Object.keys(feeds);
    if (this.#isAsBefore(names, feeds)) return this.#last;
    this.#count = names.length;
    this.#described = names.slice(0, MAX_DESCRIBED).map((name) => {
      const { type, dims } = (feeds[name] ?? {}) as Partial<OrtTensor>;
      return { name, type, dims: Array.isArray(dims) ? [...dims] : undefined };
    });
    const texts = this.#described.map(({ name, type, dims }) => (dims ? `${name} ${type}${formatShape(dims)}` : name));
    if (names.length > MAX_DESCRIBED) texts.push(`and ${names.length - MAX_DESCRIBED} more`);
    const sizes = this.#described.map(({ dims }) => dims?.reduce((product, size) => product * size, 1) || 0);
    this.#last = { shapes: texts.join(", "), elements: sizes.reduce((sum, size) => sum + size, 0) };
    return this.#last;
  }

  #isAsBefore(names: string[], feeds: OnnxRun["feeds"]): boolean {
    if (names.length !== this.#count) return false;
    for (let index = 0; index < this.#described.length; index++) {
      const { name, type, dims } = this.#described[index] as Input;
      const now = feeds[name] as Partial<OrtTensor> | undefined;
      if (name !== names[index] || !dims || type !== now?.type || dims.length !== now?.dims?.length) return false;
      for (let axis = 0; axis < dims.length; axis++) if (dims[axis] !== now.dims[axis]) return false;
    }
    return true;
  }
}
