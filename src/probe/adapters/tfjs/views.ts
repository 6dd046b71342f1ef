// Which kernels hand back their input's memory under a new data id, so that tfjs takes it for new.
import type { KernelArguments, Tensor } from "./engine.js";

// TensorFlow shares rows of a tensor only if each starts on such a boundary.
const ALIGNMENT_BYTES = 64;

const SLICING = ["Slice", "SplitV", "Unpack", "StridedSlice"];
const SAME_WHEN_SAME_SIZE = ["Reshape", "ExpandDims", "Cast", "Tile", "Pack", "PadV2", "Transpose"];
const REDUCING = ["Sum", "Mean", "Max", "Min", "Prod"];

export const TENSORFLOW_VIEW_KERNELS = [...SLICING, ...SAME_WHEN_SAME_SIZE, ...REDUCING, "AddN"];
export const CPU_VIEW_KERNELS = SLICING;

export function bytesPerElement(dtype: string): number {
  return dtype === "bool" ? 1 : dtype === "complex64" ? 8 : 4;
}

/** The input that the call's outputs may be views of. */
export function viewSource({ inputs }: KernelArguments): Tensor | undefined {
  if (inputs[1]) return undefined;
  return inputs.x ?? inputs.input ?? inputs.value ?? inputs[0];
}

const hasUnitStrides = (attrs: KernelArguments["attrs"]) =>
  ((attrs?.strides ?? []) as number[]).every((stride) => stride === 1);

function isWholeView(kernelName: string, { attrs }: KernelArguments, source: Tensor): boolean {
  if (kernelName === "StridedSlice") return hasUnitStrides(attrs);
  if (kernelName !== "Transpose") return true;
  const moved = ((attrs?.perm ?? []) as number[]).filter((axis) => source.shape[axis] !== 1);
  return moved.every((axis, i) => i === 0 || axis > (moved[i - 1] as number));
}

function isStridedRowView(
  attrs: KernelArguments["attrs"],
  { shape, size }: Tensor,
  output: Tensor,
  aligned: (elements: number) => boolean,
): boolean {
  if (!hasUnitStrides(attrs)) return false;
  const {
    begin,
    beginMask = 0,
    shrinkAxisMask,
  } = (attrs ?? {}) as { begin?: number[]; beginMask?: number; shrinkAxisMask?: number };
  if (shape.length > 1) {
    const rowShape = output.shape.slice(shrinkAxisMask === 1 ? 0 : 1);
    const keepsRows = rowShape.length === shape.length - 1 && rowShape.every((each, axis) => each === shape[axis + 1]);
    return keepsRows && aligned(size / (shape[0] as number));
  }
  const given = beginMask & 1 ? 0 : (begin?.[0] ?? 0);
  const first = given < 0 ? Math.max(0, size + given) : given;
  return aligned(first) && aligned(first + output.size);
}

function isRowView(kernelName: string, { attrs }: KernelArguments, source: Tensor, output: Tensor): boolean {
  const { shape } = source;
  const elementBytes = bytesPerElement(source.dtype);
  const aligned = (elements: number) => (elements * elementBytes) % ALIGNMENT_BYTES === 0;
  if (kernelName === "Slice" && shape.length <= 1) {
    const begin = Number(attrs?.begin);
    return aligned(begin) && aligned(begin + output.size);
  }
  if (kernelName === "StridedSlice") return isStridedRowView(attrs, source, output, aligned);
  const keepsRows =
    kernelName === "Unpack"
      ? attrs?.axis === 0
      : (kernelName === "Slice" || kernelName === "SplitV") &&
        output.shape.every((size, axis) => axis === 0 || size === shape[axis]);
  return keepsRows && aligned(source.size / (shape[0] as number));
}

export function isTensorFlowView(kernelName: string, args: KernelArguments, source: Tensor, output: Tensor): boolean {
  if (output.dtype !== source.dtype || output.dtype === "string") return false;
  if (output.size === source.size) return isWholeView(kernelName, args, source);
  return SLICING.includes(kernelName) && isRowView(kernelName, args, source, output);
}
