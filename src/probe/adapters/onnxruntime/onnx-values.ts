// Reads the runtime's tensors, and transformers.js's, which wrap them. One on the GPU is never read: that can abort the process.
import type { ValuesCapability } from "../adapter.js";
import type { TensorLike, TensorValues } from "../adapter-types.js";

export interface OrtTensor {
  readonly type: string;
  readonly dims: readonly number[];
  readonly size: number;
  readonly location: string;
  readonly data: ArrayBufferView & ArrayLike<number | bigint>;
  /** Frees the GPU's buffer. Both `dispose()` and `getData(true)` call it. */
  disposer?: () => void;
}

class TensorView implements TensorLike {
  readonly shape: readonly number[];
  readonly dtype: string;
  readonly size: number;

  constructor(readonly tensor: OrtTensor) {
    this.shape = tensor.dims;
    this.dtype = tensor.type;
    this.size = tensor.size;
  }
}

const views = new WeakMap<OrtTensor, TensorView>();
const ownOf = (view: TensorLike) => (view as TensorView).tensor;

function isOrtTensor(value: unknown): value is OrtTensor {
  if (typeof value !== "object" || value === null || !Object.hasOwn(value, "dataLocation")) return false;
  return Array.isArray((value as OrtTensor).dims) && typeof (value as OrtTensor).type === "string";
}

function tensorOf(value: unknown): TensorView | null {
  if (value instanceof TensorView) return value;
  const tensor = isOrtTensor(value) ? value : Object.getOwnPropertyDescriptor(value ?? {}, "ort_tensor")?.value;
  if (!isOrtTensor(tensor)) return null;
  const view = views.get(tensor) ?? new TensorView(tensor);
  views.set(tensor, view);
  // transformers.js reshapes a tensor in place.
  return view.shape === tensor.dims ? view : Object.assign(view, { shape: tensor.dims });
}

export function bytesOfTensor({ type, size }: Pick<OrtTensor, "type" | "size">): number {
  const bits = type === "bool" ? 8 : Number(/\d+$/.exec(type)?.[0] ?? 0);
  return Math.ceil((size * bits) / 8);
}

/** IEEE 754's binary16: a sign, 5 bits of exponent and 10 of fraction. */
function widenHalf(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const sign = bits & 0x8000 ? -1 : 1;
  if (exponent === 31) return fraction === 0 ? sign * Infinity : Number.NaN;
  return exponent === 0 ? sign * fraction * 2 ** -24 : sign * (1024 + fraction) * 2 ** (exponent - 25);
}

let halves: Float32Array | undefined;

function read({ type, data, size }: OrtTensor): TensorValues {
  if (type === "float16") {
    halves ??= Float32Array.from({ length: 2 ** 16 }, (_, bits) => widenHalf(bits));
    // The data is a Float16Array where Node has one, and else the bare bits.
    const bits = new Uint16Array(data.buffer, data.byteOffset, size);
    const widened = new Float32Array(size);
    for (let index = 0; index < size; index++) widened[index] = halves[bits[index] as number] as number;
    return widened;
  }
  if (type === "int4" || type === "uint4") {
    const nibbleAt = (index: number) => ((data[index >> 1] as number) >> (4 * (index & 1))) & 15;
    return Int32Array.from({ length: size }, (_, at) => (type === "int4" ? (nibbleAt(at) << 28) >> 28 : nibbleAt(at)));
  }
  return /^(float32|float64|int32|uint8|bool)$/.test(type) ? (data as TensorValues) : Float64Array.from(data, Number);
}

export const values: ValuesCapability = {
  tensorOf,
  isDisposed: (view) => ownOf(view).location === "none",
  isOutOfReach: (view) => !/^(cpu|cpu-pinned|none)$/.test(ownOf(view).location),
  bytesOf: (view) => bytesOfTensor(ownOf(view)),
  read: (view) => read(ownOf(view)),
};
