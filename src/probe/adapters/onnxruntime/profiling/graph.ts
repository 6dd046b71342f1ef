// The nodes of an ONNX model, and the shapes of its constants. The numbers of the fields are those of onnx.proto.
import { closeSync, openSync, statSync } from "node:fs";
import { messageOf } from "../../../../base/errors.js";
import { Field, type Source, sourceOfBytes, sourceOfFile } from "./protobuf.js";

export interface Constant {
  /** A `TensorProto.DataType`. */
  type: number;
  shape: number[];
  /** Only of a short list of int64, which may be another tensor's shape. */
  values: number[];
}

export interface Attribute {
  integers: number[];
  text: string;
  tensor: Constant | null;
}

export interface GraphNode {
  /** Empty where the model gives none. */
  name: string;
  op: string;
  domain: string;
  inputs: string[];
  outputs: string[];
  attributes: Map<string, Attribute>;
  graph: Graph;
}

export interface Graph {
  /** The graph whose tensors this one can use too. */
  outer: Graph | null;
  /** Without `Constant` nodes, as in the runtime. */
  nodes: GraphNode[];
  /** Initializers, and the outputs of `Constant` nodes and of `ConstantOfShape` nodes whose shape is constant. */
  constants: Map<string, Constant>;
  producers: Map<string, GraphNode>;
}

const [FLOAT, INT64] = [1, 7];
const MAX_SHORT_BYTES = 256;
/** Tree ensembles keep whole models in lists, which no formula reads. */
const MAX_INTEGERS = 32;
/** Protobuf's own limit. */
const MAX_DEPTH = 100;

const ifShort = (read: (field: Field) => unknown) => (field: Field) => field.length <= MAX_SHORT_BYTES && read(field);
const appendTo = (list: number[]) => ifShort((field) => list.length < MAX_INTEGERS && list.push(...field.integers()));

function readTensor(message: Field): Constant & { name: string } {
  const tensor = { name: "", type: 0, shape: [] as number[], values: [] as number[] };
  let raw = Buffer.alloc(0);
  message.read({
    1: appendTo(tensor.shape),
    2: ifShort((field) => (tensor.type = field.integers()[0] ?? 0)),
    7: appendTo(tensor.values),
    8: (field) => (tensor.name = field.text()),
    9: ifShort((field) => (raw = Buffer.from(field.bytes()))),
  });
  for (let at = 0; tensor.type === INT64 && at + 8 <= raw.length; at += 8) {
    tensor.values.push(Number(raw.readBigInt64LE(at)));
  }
  return tensor;
}

/** With its dense shape, which is what the runtime makes of it. */
function readSparseTensor(message: Field): Constant & { name: string } {
  const dense = { name: "", type: 0, shape: [] as number[], values: [] };
  message.read({
    1: (field) => ({ name: dense.name, type: dense.type } = readTensor(field)),
    3: appendTo(dense.shape),
  });
  return dense;
}

function readAttribute(message: Field, readSubgraph: (field: Field) => void): [string, Attribute] {
  const attribute: Attribute = { integers: [], text: "", tensor: null };
  let [name, floats] = ["", 0];
  message.read({
    1: (field) => (name = field.text()),
    2: () => floats++,
    3: appendTo(attribute.integers),
    4: ifShort((field) => (attribute.text = field.text())),
    5: (field) => (attribute.tensor = readTensor(field)),
    6: readSubgraph,
    7: (field) => (floats += field.length / 4),
    8: appendTo(attribute.integers),
    11: readSubgraph,
    22: (field) => (attribute.tensor = readSparseTensor(field)),
  });
  if (floats > 0) attribute.tensor = { type: FLOAT, shape: [floats], values: [] };
  return [name, attribute];
}

function readNode(message: Field, graph: Graph, readSubgraph: (field: Field) => void): GraphNode {
  const node: GraphNode = { name: "", op: "", domain: "", inputs: [], outputs: [], attributes: new Map(), graph };
  message.read({
    1: (field) => node.inputs.push(field.text()),
    2: (field) => node.outputs.push(field.text()),
    3: (field) => (node.name = field.text()),
    4: (field) => (node.op = field.text()),
    5: (field) => node.attributes.set(...readAttribute(field, readSubgraph)),
    7: (field) => (node.domain = field.text()),
  });
  return node;
}

/** Looks in `graph`, and then in those around it. */
export function findIn<T>(graph: Graph | null, look: (graph: Graph) => T | undefined): T | undefined {
  return graph ? (look(graph) ?? findIn(graph.outer, look)) : undefined;
}

export const constantNamed = (graph: Graph, name = "") => findIn(graph, ({ constants }) => constants.get(name));

function addNode(node: GraphNode): void {
  const { graph, op, inputs, outputs, attributes } = node;
  const [value] = attributes.values();
  if (op === "Constant") {
    const values = value?.integers ?? [];
    graph.constants.set(outputs[0] ?? "", value?.tensor ?? { type: INT64, shape: [values.length], values });
    return;
  }
  graph.nodes.push(node);
  for (const output of outputs) graph.producers.set(output, node);
  const shape = op === "ConstantOfShape" ? constantNamed(graph, inputs[0]) : undefined;
  // A shape that is kept in another file has no values here.
  if (shape && shape.values.length === shape.shape[0]) {
    graph.constants.set(outputs[0] ?? "", { type: value?.tensor?.type ?? FLOAT, shape: shape.values, values: [] });
  }
}

function readGraphs(model: Field): Graph[] {
  const graphs: Graph[] = [];
  const readGraph = (message: Field, outer: Graph | null, depth: number, isFunction = false) => {
    if (depth > MAX_DEPTH) throw new Error(`its graphs nest more than ${MAX_DEPTH} deep`);
    const graph: Graph = { outer, nodes: [], constants: new Map(), producers: new Map() };
    graphs.push(graph);
    const add = ({ name, ...constant }: Constant & { name: string }) => graph.constants.set(name, constant);
    // Initializers come after the nodes that use them, so they have a pass of their own.
    if (!isFunction)
      message.read({ 5: (field) => add(readTensor(field)), 15: (field) => add(readSparseTensor(field)) });
    const readSubgraph = (field: Field) => readGraph(field, graph, depth + 1);
    message.read({ [isFunction ? 7 : 1]: (field: Field) => addNode(readNode(field, graph, readSubgraph)) });
  };
  model.read({ 7: (field) => readGraph(field, null, 0), 25: (field) => readGraph(field, null, 0, true) });
  if (graphs.length === 0) throw new Error("it has no graph");
  return graphs;
}

/** How files begin that are taken for a model by mistake. */
const MISTAKES: [RegExp, string][] = [
  [/^$/, "it is empty. Download or export it again."],
  [/^version https:\/\/git-lfs/, "it is a Git LFS pointer. Run git lfs pull."],
  [/^\s*[<{]/, "it is text, such as a web page or JSON. Download the model's own file."],
  [/^PK/, "it is a zip archive, as a PyTorch checkpoint is. Unpack it, or export it to ONNX."],
];

function readModel(source: Source, size: number): Graph[] | null {
  const head = new Field(source, 0, Math.min(size, 32)).text();
  if (new Field(source, 4, 4).text() === "ORTM") return null;
  try {
    return readGraphs(new Field(source, 0, size));
  } catch (cause) {
    const mistake = MISTAKES.find(([pattern]) => pattern.test(head))?.[1];
    throw new Error(mistake ?? `${messageOf(cause)}, so it is damaged or no ONNX file. Download or export it again.`);
  }
}

/** The main graph, its subgraphs and the model's functions. Null for a model in the runtime's own `.ort` format. */
export function graphsOf(model: string | Uint8Array): Graph[] | null {
  if (typeof model !== "string") return readModel(sourceOfBytes(model), model.length);
  // Opening a pipe would take the model from the runtime.
  const stats = statSync(model);
  if (!stats.isFile()) throw new Error("it is not a file. Give the path of the .onnx file.");
  const descriptor = openSync(model, "r");
  try {
    return readModel(sourceOfFile(descriptor), stats.size);
  } finally {
    closeSync(descriptor);
  }
}
