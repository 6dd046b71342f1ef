// Writes small ONNX models. The numbers of the fields are those of onnx.proto.
import Pbf from "pbf";

const TYPES = { float32: 1, uint8: 2, int8: 3, int32: 6, int64: 7, bool: 9, float16: 10 };
const ARRAYS = { float32: Float32Array, uint8: Uint8Array, int8: Int8Array, int32: Int32Array, bool: Uint8Array };

export const sizeOf = (dims) => dims.reduce((total, size) => total * size, 1);

/** Each field is its number and an integer, a text or bytes. */
function message(...fields) {
  const pbf = new Pbf();
  for (const [number, value] of fields) {
    if (typeof value === "number") pbf.writeVarintField(number, value);
    else pbf.writeBytesField(number, Buffer.from(value));
  }
  return pbf.finish();
}

const repeated = (number, values) => values.map((value) => [number, value]);

/** With no `values`, a float tensor has small ones that vary, and any other has ones. */
export function bytesOf({ dims, type = "float32", values = undefined }) {
  const all = values ?? Array.from({ length: sizeOf(dims) }, (_, i) => (type === "float32" ? Math.sin(i + 1) / 4 : 1));
  return new Uint8Array((type === "int64" ? BigInt64Array.from(all, BigInt) : ARRAYS[type].from(all)).buffer);
}

/** A shape stands for a float tensor of that shape. */
export const described = (tensor) => ({ type: "float32", ...(Array.isArray(tensor) ? { dims: tensor } : tensor) });
export const int64s = (...values) => ({ type: "int64", dims: [values.length], values });
export const scalar = (type, value) => ({ type, dims: [], values: [value] });

/** `file` names the file that has the tensor's bytes. */
function initializer([name, tensor]) {
  const { dims, type, file } = described(tensor);
  const external = file && [
    [13, message([1, "location"], [2, file])],
    [14, 1],
  ];
  return message(...repeated(1, dims), [2, TYPES[type]], [8, name], ...(external || [[9, bytesOf(described(tensor))]]));
}

function valueInfo([name, tensor]) {
  const { dims, type } = described(tensor);
  const shape = dims
    ? [[2, message(...dims.map((size) => [1, message([typeof size === "string" ? 2 : 1, size])]))]]
    : [];
  return message([1, name], [2, message([1, message([1, TYPES[type]], ...shape)])]);
}

function attribute([name, value]) {
  if (Array.isArray(value)) return message([1, name], ...repeated(8, value), [20, 7]);
  const [field, type] = typeof value === "number" ? [3, 2] : typeof value === "string" ? [4, 3] : [6, 5];
  return message([1, name], [field, value], [20, type]);
}

/** `inputs` and `outputs` are names with commas between. An op of `com.microsoft` begins with `ms.`. */
export function node(op, inputs, outputs, { name = "", ...attributes } = {}) {
  return message(
    ...repeated(1, inputs.split(",")),
    ...repeated(2, outputs.split(",")),
    [3, name],
    [4, op.replace("ms.", "")],
    ...repeated(5, Object.entries(attributes).map(attribute)),
    [7, op.startsWith("ms.") ? "com.microsoft" : ""],
  );
}

export function graph({ nodes, inputs = {}, weights = {}, outputs = { y: {} } }) {
  return message(
    ...repeated(1, nodes),
    [2, "graph"],
    ...repeated(5, Object.entries(weights).map(initializer)),
    ...repeated(11, Object.entries(inputs).map(valueInfo)),
    ...repeated(12, Object.entries(outputs).map(valueInfo)),
  );
}

export function modelOf({ opset = 17, ...parts }) {
  const opsets = [message([1, ""], [2, opset]), message([1, "com.microsoft"], [2, 1])];
  return message([1, 9], [7, graph(parts)], ...repeated(8, opsets));
}
