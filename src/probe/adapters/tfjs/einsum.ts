// An einsum's arithmetic, with its operands taken in pairs from the left, as PyTorch and tfjs take them.
import type { KernelCost, TensorLike } from "../adapter-types.js";

/** The size of each axis, by its label. */
type Axes = Map<string, number>;

const sizeOf = (axes: Axes) => [...axes.values()].reduce((total, size) => total * size, 1);
const only = (axes: Axes, keep: (label: string) => boolean): Axes =>
  new Map([...axes].filter(([label]) => keep(label)));

/** The axes under an ellipsis are labelled by their distance from its end, which is how they broadcast. */
function axesOf(term: string, { shape }: TensorLike): Axes {
  const [before = "", after = ""] = term.split("...");
  const hidden = shape.length - before.length - after.length;
  const labels = [...before, ...Array.from({ length: hidden }, (_, i) => `.${hidden - i}`), ...after];
  return new Map(labels.map((label, axis) => [label, shape[axis] as number]));
}

export function einsumCost(equation: string, tensors: TensorLike[]): KernelCost | null {
  const [terms = "", output] = equation.replace(/\s/g, "").split("->");
  if (output === undefined) return null;
  const operands = terms.split(",").map((term, i) => axesOf(term, tensors[i] as TensorLike));
  const cost = { macs: 0, elementwise: 0, reduction: 0 };
  const neededAfter = (index: number) => (label: string) =>
    output.includes(label[0] as string) || operands.slice(index + 1).some((later) => later.has(label));
  const sumOut = (axes: Axes, keep: (label: string) => boolean) => {
    const kept = only(axes, keep);
    if (kept.size < axes.size) cost.reduction += sizeOf(axes);
    return kept;
  };

  let left = sumOut(operands[0] as Axes, neededAfter(0));
  for (let index = 1; index < operands.length; index++) {
    const needed = neededAfter(index);
    const both = new Map(left);
    for (const [label, size] of sumOut(operands[index] as Axes, (label) => needed(label) || left.has(label))) {
      if ((both.get(label) ?? 1) === 1) both.set(label, size);
    }
    left = only(both, needed);
    cost[left.size < both.size ? "macs" : "elementwise"] += sizeOf(both);
  }
  return cost;
}
