// The arithmetic of each tfjs kernel, from its shapes.
import type { KernelCost, KernelRun, TensorLike } from "../adapter-types.js";
import { einsumCost } from "./einsum.js";

type Formula = (run: KernelRun) => KernelCost | null;

const product = (sizes: readonly number[]) => sizes.reduce((total, size) => total * size, 1);
const input = (run: KernelRun, name: string) => run.inputs[name] as TensorLike;
const outputSize = (run: KernelRun) => (run.outputs[0] as TensorLike).size;
const filterShape = (run: KernelRun) => run.inputs.filter?.shape ?? (run.attributes.filterShape as number[]);

/** The side of a convolution that has one element for each position of the filter. */
const positions = (run: KernelRun) => run.inputs.dy?.size ?? outputSize(run);

/** A fused bias and activation cost what they would on their own. */
function withFused(run: KernelRun, macs: number): KernelCost {
  const { activation = "linear" } = run.attributes;
  return { macs, elementwise: outputSize(run) * (Number(Boolean(run.inputs.bias)) + Number(activation !== "linear")) };
}

const matMul: Formula = (run) =>
  withFused(run, outputSize(run) * (input(run, "a").shape.at(run.attributes.transposeA ? -2 : -1) as number));
const convolution: Formula = (run) => withFused(run, positions(run) * product(filterShape(run).slice(0, -1)));
const depthwise: Formula = (run) => withFused(run, positions(run) * product(filterShape(run).slice(0, 2)));

function pooling(dimensions: number): Formula {
  return (run) => {
    const window = run.attributes.filterSize as number | number[];
    return { reduction: positions(run) * (typeof window === "number" ? window ** dimensions : product(window)) };
  };
}

const FREE: KernelCost = {};

const KERNELS: [Formula, string][] = [
  [matMul, "BatchMatMul _FusedMatMul"],
  [
    convolution,
    "Conv2D FusedConv2D Conv2DBackpropInput Conv2DBackpropFilter Conv3D Conv3DBackpropInputV2 Conv3DBackpropFilterV2",
  ],
  [
    depthwise,
    "DepthwiseConv2dNative FusedDepthwiseConv2D DepthwiseConv2dNativeBackpropInput DepthwiseConv2dNativeBackpropFilter",
  ],
  [(run) => einsumCost(run.attributes.equation as string, Object.values(run.inputs) as TensorLike[]), "Einsum"],
  [
    (run) => ({ elementwise: outputSize(run) }),
    `Abs Acos Acosh Add Asin Asinh Atan Atan2 Atanh BitwiseAnd Ceil ClipByValue ComplexAbs Cos Cosh Elu EluGrad Equal Erf
     Exp Expm1 Floor FloorDiv Greater GreaterEqual IsFinite IsInf IsNan LeakyRelu Less LessEqual Log Log1p LogicalAnd
     LogicalNot LogicalOr LogicalXor Maximum Minimum Mod Multiply Neg NotEqual Pow Prelu RealDiv Reciprocal Relu Relu6
     Round Rsqrt Select Selu Sigmoid Sign Sin Sinh Softplus Sqrt Square SquaredDifference Step Sub Tan Tanh
     ResizeBilinear CropAndResize RotateWithOffset Transform`,
  ],
  [(run) => ({ elementwise: outputSize(run) * (Object.keys(run.inputs).length - 1) }), "AddN"],
  [
    (run) => ({ reduction: input(run, "x").size }),
    "All Any ArgMax ArgMin Bincount Cumprod Cumsum DenseBincount Max Mean Min Prod Sum UnsortedSegmentSum",
  ],
  [(run) => ({ reduction: positions(run) }), "ResizeBilinearGrad ResizeNearestNeighborGrad"],
  [pooling(2), "AvgPool AvgPoolGrad MaxPool MaxPoolGrad MaxPoolWithArgmax"],
  [pooling(3), "AvgPool3D AvgPool3DGrad MaxPool3D MaxPool3DGrad"],
  [(run) => ({ normalization: outputSize(run) }), "FusedBatchNorm LRN LRNGrad LogSoftmax Softmax"],
  [
    () => FREE,
    `BatchToSpaceND BroadcastArgs BroadcastTo Cast Complex Concat DepthToSpace Diag Draw ExpandDims Fill FlipLeftRight
     FromPixels GatherNd GatherV2 Identity Imag LinSpace MatrixBandPart MirrorPad OneHot OnesLike Pack PadV2 RaggedGather
     RaggedRange RaggedTensorToTensor Range Real Reshape ResizeNearestNeighbor Reverse ScatterNd Slice SpaceToBatchND
     SparseFillEmptyRows SparseReshape SparseToDense SplitV StaticRegexReplace StridedSlice StringNGrams StringSplit
     StringToHashBucketFast TensorScatterUpdate Tile Transpose Unpack ZerosLike`,
  ],
];

/** By way of an object, whose keys V8 interns. A lookup then compares pointers, and not letters. */
function formulasByName(): Map<string, Formula> {
  const named = KERNELS.flatMap(([formula, names]) => names.split(/\s+/).map((name) => [name, formula] as const));
  return new Map(Object.entries(Object.fromEntries(named)));
}

let formulas: Map<string, Formula> | undefined;

export function costOf(run: KernelRun): KernelCost | null {
  formulas ??= formulasByName();
  return formulas.get(run.name)?.(run) ?? null;
}
