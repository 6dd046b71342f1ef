// Finds the node of the model's file from which the runtime made a node that it ran.
//
// The runtime can save the graph that it runs, but that writes all weights to disk, prints a warning, and makes loading
// fail for compiled nodes, and in 1.21 for subgraphs. A job under `--ops` must meet none of that.
import { groupBy } from "../../../../base/group-by.js";
import { constantNamed, findIn, type Graph, type GraphNode } from "./graph.js";
import type { TracedNode } from "./trace.js";

/** What the runtime adds to a name as it copies or fuses a node. */
const ADDED = /^fused |_token_\d+$|_quant$/g;
/** A node on blocked channels is named for the tensor that it makes, and then for what it was, unless a `Conv` or a pool. */
const BLOCKED = /^(.*?)(?:_(bn|mul))?_nchwc$/s;
const BLOCKED_OPS = new Map([
  ["bn", "BatchNormalization"],
  ["mul", "Mul"],
]);
/** More than any chain of nodes that the runtime folds into one. */
const MAX_FOLDED = 12;

/** `FusedConv` and `QLinearConv` are made from `Conv`, and `NhwcMaxPool` from `MaxPool`. */
const familyOf = (op: string) => op.replace(/^(Nhwc|Fused|QLinear|Q(?=Gemm|Attention))+|Integer$/g, "");

const producerOf = (graph: Graph, tensor = "") => findIn(graph, ({ producers }) => producers.get(tensor));

const KEEP_SHAPE = new Set(["Cast", "CastLike", "Identity", "DequantizeLinear", "QuantizeLinear"]);

/** Undefined for an input that is computed. */
export function constantShapeOf({ graph, inputs }: GraphNode, input: number, depth = 0): number[] | undefined {
  const constant = constantNamed(graph, inputs[input]);
  const producer = producerOf(graph, inputs[input]);
  if (constant || !producer || depth > MAX_FOLDED) return constant?.shape;
  return KEEP_SHAPE.has(producer.op) ? constantShapeOf(producer, 0, depth + 1) : undefined;
}

/** The nearest node of a family, from `last` backwards. */
function nearest(family: string, last: GraphNode): GraphNode[] {
  let front = [last];
  for (let step = 0; step < MAX_FOLDED && front.length > 0; step++) {
    const found = front.filter(({ op }) => familyOf(op) === family);
    if (found.length > 0) return found;
    front = [...new Set(front.flatMap(({ graph, inputs }) => inputs.flatMap((name) => producerOf(graph, name) ?? [])))];
  }
  return [];
}

function indexed(entries: (readonly [string, GraphNode])[]): Map<string | undefined, GraphNode[]> {
  return new Map(groupBy(entries, ([key]) => key).map((group) => [group[0]?.[0], group.map(([, value]) => value)]));
}

export interface Origin {
  /** The op type whose formula applies. */
  op: string;
  /** By name. There are several where subgraphs use one name. */
  named: GraphNode[];
  /** All nodes that it could be made from by their type. */
  family: GraphNode[];
}

export function originFinder(graphs: Graph[]): (node: TracedNode) => Origin {
  const all = graphs.flatMap(({ nodes }) => nodes);
  const byName = indexed(
    graphs.flatMap(({ nodes }) => nodes.map((node, i) => [node.name || `${node.op}_${i}`, node] as const)),
  );
  const byOutput = indexed(all.flatMap((node) => node.outputs.map((output) => [output, node] as const)));
  const byFamily = indexed(all.map((node) => [familyOf(node.op), node]));

  return (traced) => {
    const name = traced.name.replace(ADDED, "");
    const [, tensor, was = ""] = (!byName.has(traced.name) && BLOCKED.exec(name)) || [];
    const op = BLOCKED_OPS.get(was) ?? traced.op;
    const family = familyOf(op);
    const named =
      tensor === undefined
        ? (byName.get(traced.name) ?? byName.get(name) ?? []).filter((node) => familyOf(node.op) === family)
        : (byOutput.get(tensor) ?? []).flatMap((last) => nearest(family, last));
    return { op, named, family: byFamily.get(family) ?? [] };
  };
}
