// The multiply-adds of fused attention. Every query meets every key, causal or not, as in PyTorch's FlopCounterMode.
import type { KernelCost, TensorLike } from "../../adapter-types.js";
import type { GraphNode } from "./graph.js";
import { constantShapeOf } from "./node-origins.js";
import type { TracedNode } from "./trace.js";

/**
 * The keys in a cache of the shape [..., keys, head size]. NaN where the cache came in as large as it goes out: it is a
 * buffer then, and only a tensor's value tells how full.
 */
function keysIn(present: TensorLike, possiblePasts: TensorLike[]): number {
  const isBuffer = possiblePasts.some(
    ({ shape, dtype }) => dtype === present.dtype && `${shape}` === `${present.shape}`,
  );
  return isBuffer ? Number.NaN : (present.shape.at(-2) as number);
}

/** The scores take one multiply-add for each key and element of the queries, and the sums one for each of the output. */
export function multiHeadAttention({ inputs, outputs }: TracedNode): KernelCost {
  const [query, key] = inputs as [TensorLike, TensorLike];
  const [output, present] = outputs as [TensorLike, TensorLike?];
  const isPacked = query.shape.length === 5;
  const given = isPacked ? query.shape[1] : key.shape[key.shape.length === 4 ? 2 : 1];
  // The scores are an optional output too, and their third axis is that of the queries.
  const hasCache = outputs.length >= 3 && present?.shape.length === 4;
  const keys = hasCache ? keysIn(present, inputs.slice(3)) : (given as number);
  return { macs: keys * (query.size / (isPacked ? 3 : 1) + output.size) };
}

export function groupQueryAttention({ inputs, outputs }: TracedNode): KernelCost {
  const [output, present] = outputs as [TensorLike, TensorLike];
  return { macs: 2 * output.size * keysIn(present, inputs) };
}

/** Microsoft's `Attention` projects its input first. The standard's op of that name takes queries, keys and values. */
export function attention(node: TracedNode, origin?: GraphNode): KernelCost {
  const [input, second] = node.inputs as [TensorLike, TensorLike?];
  const [output, present] = node.outputs as [TensorLike, TensorLike?];
  // The second input is the weights, or the bias where they are packed, or with no bias a mask of int32.
  const projection = second?.dtype === "int32" ? undefined : second?.shape;
  const isStandard = origin ? origin.domain !== "com.microsoft" : projection?.length === input.shape.length;
  if (isStandard) return multiHeadAttention(node);
  const known = projection && projection.length <= 2 ? projection : origin && constantShapeOf(origin, 1);
  const width = known?.at(-1) ?? Number.NaN;
  const [batch, queries, valueWidth] = output.shape as [number, number, number];
  const keys = present ? keysIn(present, node.inputs) : queries;
  return { macs: input.size * width + batch * queries * keys * ((width - valueWidth) / 2 + valueWidth) };
}
