// Reads the file that the runtime's profiler writes.
import type { TensorLike } from "../../adapter-types.js";
import { sizeOf } from "./onnx-parameters.js";

export interface TracedNode {
  /** The runtime's: of an unnamed node its type and index, and of a rewritten one a name that it made up. */
  name: string;
  op: string;
  provider: string;
  /** Weights that the runtime has packed are missing, and the inputs after them have moved up. */
  inputs: TensorLike[];
  outputs: TensorLike[];
  outputBytes: number;
  /** On the host, less that of the nodes of its subgraphs. */
  seconds: number;
  /** With those. */
  startMicros: number;
  endMicros: number;
}

/** Work that a provider timed on the GPU. */
export interface TracedKernel {
  name: string;
  startMicros: number;
  seconds: number;
}

export interface TracedRun {
  startMicros: number;
  seconds: number;
  /** In the order in which they ended. */
  nodes: TracedNode[];
}

// The file is JSON only while no node has a quote or a backslash in its name, which some versions do not escape.
const EVENT =
  /^\{"cat" : "(\w+)","pid" :-?\d+,"tid" :(-?\d+),"dur" :(-?\d+),"ts" :(-?\d+),"ph" : "X","name" :"([\s\S]*?)","args" : (\{[\s\S]*?\})\},?$/gm;
const NODE_SUFFIX = "_kernel_time";

function unescaped(name: string): string {
  try {
    return JSON.parse(`"${name}"`);
  } catch {
    return name;
  }
}

function tensorsOf(list: Record<string, number[]>[] = []): TensorLike[] {
  return list.flatMap((each) => Object.entries(each).map(([dtype, shape]) => ({ dtype, shape, size: sizeOf(shape) })));
}

function nodeOf(
  name: string,
  args: string,
  times: Pick<TracedNode, "seconds" | "startMicros" | "endMicros">,
): TracedNode {
  const { op_name, provider, input_type_shape, output_type_shape, output_size } = JSON.parse(args);
  return {
    name,
    op: String(op_name),
    provider: String(provider)
      .replace(/ExecutionProvider$/, "")
      .toLowerCase(),
    inputs: tensorsOf(input_type_shape),
    outputs: tensorsOf(output_type_shape),
    outputBytes: Number(output_size) || 0,
    ...times,
  };
}

/** An event is written as it ends, so a run follows its nodes, and an `If` or a `Loop` follows those inside it. */
export function readTrace(profile: string): { runs: TracedRun[]; kernels: TracedKernel[] } {
  const runs: TracedRun[] = [];
  const kernels: TracedKernel[] = [];
  let nodes: TracedNode[] = [];
  const outermost = new Map<string, { startMicros: number; micros: number }[]>();
  for (const [, category, thread = "", duration, start, written = "", args = ""] of profile.matchAll(EVENT)) {
    const name = unescaped(written);
    const [micros, startMicros] = [Math.max(0, Number(duration)), Number(start)];
    if (category === "Node" && name.endsWith(NODE_SUFFIX)) {
      const earlier = outermost.get(thread) ?? [];
      const inside = earlier.splice(earlier.findLastIndex((each) => each.startMicros < startMicros) + 1);
      const ownMicros = inside.reduce((rest, each) => rest - each.micros, micros);
      earlier.push({ startMicros, micros });
      outermost.set(thread, earlier);
      const times = { seconds: Math.max(0, ownMicros) / 1e6, startMicros, endMicros: startMicros + micros };
      nodes.push(nodeOf(name.slice(0, -NODE_SUFFIX.length), args, times));
    } else if (category === "Session" && name === "model_run") {
      const own = nodes.filter((each) => each.startMicros >= startMicros);
      runs.push({ startMicros, seconds: micros / 1e6, nodes: own });
      nodes = [];
      outermost.clear();
    } else if (category === "Api") {
      kernels.push({ name, startMicros, seconds: micros / 1e6 });
    }
  }
  return { runs, kernels };
}
