// Joins a model's graph with a profile of its runs.

import { isOnGpu } from "../providers.js";
import { type Graph, graphsOf } from "./graph.js";
import { costOf } from "./node-costs.js";
import { originFinder } from "./node-origins.js";
import { type NodeTime, nodeTimesOf } from "./node-times.js";
import { parametersOf } from "./onnx-parameters.js";
import type { ModelFile, NodeRun } from "./profile-types.js";
import { readTrace, type TracedNode } from "./trace.js";

const LOOPS = /^(Loop|Scan|SequenceMap|\w*BeamSearch|GreedySearch|Sampling)$/;
const MAX_SHAPE_ELEMENTS = 16;
const NO_NODES = "its profile shows no node. None ran, or this version of the runtime writes another format.";

function roleOf({ op, inputs, outputs }: TracedNode): NodeRun["role"] {
  if (op === "MemcpyToHost" || op === "MemcpyFromHost") return "copy";
  const isOnShapes = [...inputs, ...outputs].every(
    ({ dtype, size }) => size <= (/^(int32|int64|bool)$/.test(dtype) ? MAX_SHAPE_ELEMENTS : 1),
  );
  return isOnShapes || ["Shape", "Size", "If"].includes(op) || LOOPS.test(op) ? "bookkeeping" : "compute";
}

function withGraphs(graphs: Graph[]): ModelFile {
  const all = graphs.flatMap(({ nodes }) => nodes);
  const originOf = originFinder(graphs);
  const describe = (node: TracedNode, time: NodeTime): NodeRun => {
    const { op, provider, inputs, outputBytes } = node;
    const origin = originOf(node);
    const name = (origin.named.length === 1 && origin.named[0]?.name) || node.name;
    return {
      name,
      op,
      provider,
      onGpu: isOnGpu(provider),
      inputs,
      outputBytes,
      ...time,
      role: roleOf(node),
      cost: costOf(node, origin),
    };
  };
  return {
    params: parametersOf(graphs),
    paramsReason: null,
    nodeCount: all.length,
    hasLoops: all.some(({ op }) => LOOPS.test(op)),
    runsIn(profile, traced) {
      const { runs, kernels } = readTrace(profile);
      if (runs.every(({ nodes }) => nodes.length === 0)) throw new Error(NO_NODES);
      const times = nodeTimesOf(runs, kernels, traced);
      return runs.map(({ seconds, nodes }) => ({
        seconds,
        nodes: nodes.map((node) => describe(node, times.get(node) as NodeTime)),
      }));
    },
  };
}

/** Throws for a file that is missing or damaged, with a clause that says why. */
export function readModelFile(model: string | Uint8Array): ModelFile {
  const graphs = graphsOf(model);
  if (graphs) return withGraphs(graphs);
  // Most ops are counted from the profile alone.
  return {
    ...withGraphs([]),
    params: null,
    paramsReason: "Parameters are counted in .onnx files, and this is an .ort file.",
  };
}
