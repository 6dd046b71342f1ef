// Describes the inputs of a session's runs. Most runs have those of the one before, and get its text with no new string.
import { formatShape } from "../../base/units.js";
import type { OnnxRun } from "./session.js";
import type { OrtTensor } from "./values.js";

// A language model has two more inputs for each layer.
const MAX_DESCRIBED = 4;

type Input = Partial<Pick<OrtTensor, "type" | "dims">> & { name: string };

export class InputShapes {
  #described: Input[] = [];
  #count = -1;
  #text = "";

  /** Such as `x float32[1,3,48,192]`. */
  of(feeds: OnnxRun["feeds"]): string {
    const names = Object.keys(feeds);
    if (this.#isAsBefore(names, feeds)) return this.#text;
    this.#count = names.length;
    this.#described = names.slice(0, MAX_DESCRIBED).map((name) => {
      const { type, dims } = (feeds[name] ?? {}) as Partial<OrtTensor>;
      return { name, type, dims: Array.isArray(dims) ? [...dims] : undefined };
    });
    const texts = this.#described.map(({ name, type, dims }) => (dims ? `${name} ${type}${formatShape(dims)}` : name));
    if (names.length > MAX_DESCRIBED) texts.push(`and ${names.length - MAX_DESCRIBED} more`);
    this.#text = texts.join(", ");
    return this.#text;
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
