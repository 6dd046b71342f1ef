// Which kernels hand back their input's memory under a new data id, so that tfjs takes it for new.
import type { Engine, KernelCall, Tensor, Values } from "./engine.js";

// TensorFlow shares rows of a tensor only if each starts on such a boundary.
const ALIGNMENT_BYTES = 64;

const SLICING = ["Slice", "SplitV", "Unpack", "StridedSlice"];
const SAME_WHEN_SAME_SIZE = ["Reshape", "ExpandDims", "Cast", "Tile", "Pack", "PadV2", "Transpose"];
const REDUCING = ["Sum", "Mean", "Max", "Min", "Prod"];
const MAY_SHARE = new Set([...SLICING, ...SAME_WHEN_SAME_SIZE, ...REDUCING, "AddN"]);

export function bytesPerElement(dtype: string): number {
  return dtype === "bool" ? 1 : dtype === "complex64" ? 8 : 4;
}

/** The input that the call's outputs may be views of. */
export function viewSource({ kernelName, inputs }: KernelCall): Tensor | undefined {
  if (!MAY_SHARE.has(kernelName as string) || inputs[1]) return undefined;
  return inputs.x ?? inputs.input ?? inputs.value ?? inputs[0];
}

function isWholeView({ kernelName, attrs }: KernelCall, source: Tensor): boolean {
  if (kernelName === "StridedSlice") return ((attrs?.strides ?? []) as number[]).every((stride) => stride === 1);
  if (kernelName !== "Transpose") return true;
  const moved = ((attrs?.perm ?? []) as number[]).filter((axis) => source.shape[axis] !== 1);
  return moved.every((axis, i) => i === 0 || axis > (moved[i - 1] as number));
}

function isRowView({ kernelName, attrs }: KernelCall, source: Tensor, output: Tensor): boolean {
  const row = source.shape.slice(1);
  const elementBytes = bytesPerElement(source.dtype);
  const aligned = (elements: number) => (elements * elementBytes) % ALIGNMENT_BYTES === 0;
  if (kernelName === "Slice" && row.length === 0) {
    const begin = Number(attrs?.begin);
    return aligned(begin) && aligned(begin + output.size);
  }
  const keepsRows =
    kernelName === "Unpack"
      ? attrs?.axis === 0
      : (kernelName === "Slice" || kernelName === "SplitV") && String(output.shape.slice(1)) === String(row);
  return keepsRows && aligned(source.size / (source.shape[0] as number));
}

export function isView(engine: Engine, call: KernelCall, source: Tensor, output: Tensor): boolean {
  if (output.dtype !== source.dtype || output.dtype === "string") return false;
  if (engine.backendName === "tensorflow") {
    return output.size === source.size ? isWholeView(call, source) : isRowView(call, source, output);
  }
  if (engine.backendName !== "cpu" || output.dtype === "complex64" || !SLICING.includes(call.kernelName as string)) {
    return false;
  }
  const memoryOf = (tensor: Tensor) => (engine.readSync(tensor.dataId) as Values).buffer;
  return memoryOf(output) === memoryOf(source);
}
