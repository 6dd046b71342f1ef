// Counts a model's parameters in its own file, since the runtime folds, merges and pads them.
import { type Constant, constantNamed, type Graph, type GraphNode } from "./graph.js";

/** Values of `TensorProto.DataType`: floats of each width, and integers of 8 bits or fewer. */
const WEIGHT_TYPES = new Set([1, 10, 11, 16, 17, 18, 19, 20, 23, 2, 3, 21, 22, 25, 26]);
const UINT8 = 2;

/** The inputs that are scales and zero points. A quantized model has as many parameters as its original. */
const QUANTIZATION_INPUTS = new Map([
  ["QuantizeLinear", [1, 2]],
  ["DequantizeLinear", [1, 2]],
  ["MatMulInteger", [2, 3]],
  ["ConvInteger", [2, 3]],
  ["DynamicQuantizeMatMul", [2, 3]],
  ["MatMulIntegerToFloat", [2, 3, 4, 5]],
  ["QLinearConv", [1, 2, 4, 5, 6, 7]],
  ["QLinearMatMul", [1, 2, 4, 5, 6, 7]],
  ["QLinearAdd", [1, 2, 4, 5, 6, 7]],
  ["QLinearMul", [1, 2, 4, 5, 6, 7]],
  ["QGemm", [1, 2, 4, 5, 7, 8]],
  ["MatMulNBits", [2, 3, 4]],
  ["MatMulBnb4", [2]],
  ["GatherBlockQuantized", [2, 3]],
]);

/** The input that is a weight even as int32, which elsewhere is a shape or an index. */
const WIDE_INPUT = new Map([
  ["DequantizeLinear", 0],
  ["QLinearConv", 8],
  ["QGemm", 6],
]);

export const sizeOf = (shape: readonly number[]) => shape.reduce((total, size) => total * size, 1);

function countQuantized({ op, inputs, attributes, graph }: GraphNode, counts: Map<Constant, number>): void {
  const set = (input: number | undefined, count: (constant: Constant) => number) => {
    const constant = input === undefined ? undefined : constantNamed(graph, inputs[input]);
    if (constant) counts.set(constant, count(constant));
  };
  const attribute = (name: string) => attributes.get(name)?.integers[0];
  for (const input of QUANTIZATION_INPUTS.get(op) ?? []) set(input, () => 0);
  set(WIDE_INPUT.get(op), ({ shape }) => sizeOf(shape));
  // These keep several weights in each byte.
  if (op === "MatMulNBits" || op === "MatMulBnb4") set(1, () => (attribute("K") ?? 0) * (attribute("N") ?? 0));
  if (op === "GatherBlockQuantized") {
    set(0, ({ shape, type }) => sizeOf(shape) * (type === UINT8 ? 8 / (attribute("bits") ?? 4) : 1));
  }
}

/** A constant that several nodes share counts once. */
export function parametersOf(graphs: Graph[]): number {
  const weights = graphs
    .flatMap(({ constants }) => [...constants.values()])
    .filter(({ type }) => WEIGHT_TYPES.has(type));
  const counts = new Map(weights.map((constant) => [constant, sizeOf(constant.shape)]));
  for (const node of graphs.flatMap(({ nodes }) => nodes)) countQuantized(node, counts);
  return [...counts.values()].reduce((total, count) => total + count, 0);
}
