// The arithmetic of each ONNX op. The formulas lean on the first input and the outputs, since the runtime hides the
// weights that it has packed, and on the model's own node only for what those cannot tell.

import type { KernelCost, TensorLike } from "../../adapter-types.js";
import { einsumCost } from "../../tfjs/einsum.js";
import { attention, groupQueryAttention, multiHeadAttention } from "./attention-costs.js";
import type { GraphNode } from "./graph.js";
import { constantShapeOf, type Origin } from "./node-origins.js";
import { sizeOf } from "./onnx-parameters.js";
import type { TracedNode } from "./trace.js";

/** Null, NaN or an error where it cannot say, or where `origin` does not fit the node. */
type Formula = (node: TracedNode, origin?: GraphNode) => KernelCost | null;

const input = ({ inputs }: TracedNode) => inputs[0] as TensorLike;
const output = ({ outputs }: TracedNode) => outputs[0] as TensorLike;
const last = ({ shape }: TensorLike, back = 1) => shape.at(-back) as number;

const matMul: Formula = (node) => ({ macs: output(node).size * last(input(node)) });

/** The first input is [M, K] or [K, M]. */
const gemm: Formula = (node) => ({ macs: input(node).size * last(output(node)) });

/** It may transpose the two last axes of its first input, and may move the first axis behind the batch axes. */
const fusedMatMul: Formula = (node, origin) => {
  const [a, product] = [input(node), output(node)];
  if (a.shape.length < 2 || product.shape.length < a.shape.length) return matMul(node, origin);
  const batchOfA = a.shape.slice(0, -2);
  const batch = product.shape.slice(-a.shape.length, -2);
  const rows = last(product, 2);
  const isInPlace =
    batchOfA.every((size, axis) => size === 1 || size === batch[axis]) && a.shape.slice(-2).includes(rows);
  return { macs: (product.size * (isInPlace ? last(a, 2) : (a.shape[0] as number)) * last(a)) / rows };
};

/** The most channels that the CPU provider adds, to fill its blocks. */
const MAX_PADDING = 15;

/** `side` is the tensor that has one channel for each filter: the output, or the input of a transposed convolution. */
function convolution(side: typeof output, other: typeof input): Formula {
  return (node, origin) => {
    const { shape, size } = side(node);
    // Where the weights are packed, a fused sum's other term may stand in their place.
    const mayBeSum = (each: TensorLike) => `${each.shape}` === `${shape}` && node.op.includes("Fused");
    const traced = node.inputs.slice(1).find((each) => each.shape.length === shape.length && !mayBeSum(each));
    const filters = origin ? constantShapeOf(origin, origin.op === "QLinearConv" ? 3 : 1) : traced?.shape;
    if (filters?.length !== shape.length) return null;
    const [count = 0, depth = 0] = filters;
    const fits = (channels = 0, wanted: number) =>
      channels >= wanted && channels - wanted <= (node.name.includes("_nchwc") ? MAX_PADDING : 0);
    const groups = origin?.attributes.get("group")?.integers[0] ?? 1;
    // Channels come first, or last where a provider has changed the layout.
    const axis = [1, -1].find(
      (at) => fits(shape.at(at), count) && (!origin || fits(other(node).shape.at(at), depth * groups)),
    );
    return axis === undefined ? null : { macs: (size / (shape.at(axis) as number)) * sizeOf(filters) };
  };
}

/** The outputs are [steps, directions, batch, hidden] and [directions, batch, hidden], and any may be left out. */
function recurrent(gates: number): Formula {
  return (node) => {
    const [steps, batch, features] = input(node).shape as [number, number, number];
    const [directions, , hidden] = output(node).shape.slice(-3) as [number, number, number];
    return { macs: steps * batch * directions * gates * hidden * (features + hidden) };
  };
}

const pooling: Formula = (node, origin) => {
  const window = origin?.attributes.get("kernel_shape")?.integers;
  return window ? { reduction: output(node).size * sizeOf(window) } : null;
};

/** With no arrow, the output has the labels that occur once. */
const einsum: Formula = ({ inputs }, origin) => {
  const equation = origin?.attributes.get("equation")?.text;
  if (!equation || equation.split(",").length !== inputs.length) return null;
  const kept = [...equation].filter((label) => label === "." || equation.split(label).length === 2);
  return einsumCost(equation.includes("->") ? equation : `${equation}->${kept.join("")}`, inputs);
};

const OPS: [Formula, string][] = [
  [
    matMul,
    "MatMul MatMulInteger MatMulInteger16 MatMulIntegerToFloat DynamicQuantizeMatMul QLinearMatMul MatMulNBits MatMulBnb4",
  ],
  [fusedMatMul, "FusedMatMul TransposeMatMul"],
  [gemm, "Gemm FusedGemm QGemm"],
  [convolution(output, input), "Conv FusedConv NhwcConv NhwcFusedConv ConvInteger QLinearConv"],
  [convolution(input, output), "ConvTranspose"],
  [attention, "Attention QAttention"],
  [multiHeadAttention, "MultiHeadAttention"],
  [groupQueryAttention, "GroupQueryAttention"],
  [recurrent(1), "RNN"],
  [recurrent(3), "GRU"],
  [recurrent(4), "LSTM DynamicQuantizeLSTM"],
  [einsum, "Einsum"],
  [
    (node) => ({ elementwise: output(node).size }),
    `Abs Acos Acosh Add And Asin Asinh Atan Atanh BiasAdd BiasGelu BiasSplitGelu BitShift BitwiseAnd BitwiseNot BitwiseOr
     BitwiseXor Ceil Celu Clip Cos Cosh DequantizeLinear Div DynamicQuantizeLinear Elu Equal Erf Exp FastGelu Floor Gelu
     Greater GreaterOrEqual GridSample HardSigmoid HardSwish IsInf IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min Mish
     Mod Mul Neg Not Or PRelu Pow QLinearAdd QLinearLeakyRelu QLinearMul QLinearSigmoid QLinearWhere QuantizeLinear
     QuickGelu Reciprocal Relu Resize RotaryEmbedding Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub
     Sum Swish Tan Tanh ThresholdedRelu Upsample Where Xor`,
  ],
  [
    (node) => ({ reduction: input(node).size }),
    `ArgMax ArgMin CumSum GlobalAveragePool GlobalLpPool GlobalMaxPool Hardmax QLinearGlobalAveragePool ReduceL1 ReduceL2
     ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare`,
  ],
  [pooling, "AveragePool LpPool MaxPool NhwcMaxPool QLinearAveragePool"],
  [
    (node) => ({ normalization: output(node).size }),
    `BatchNormalization BiasSoftmax EmbedLayerNormalization GroupNorm GroupNormalization InstanceNormalization LRN
     LayerNormalization LogSoftmax LpNormalization MeanVarianceNormalization QLinearSoftmax RMSNormalization
     SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization Softmax`,
  ],
  // The nodes inside an If, a Loop or a Scan are counted on their own.
  [
    () => ({}),
    `Cast CastLike Compress Concat ConcatFromSequence ConstantOfShape DepthToSpace Dropout Expand EyeLike Flatten Gather
     GatherBlockQuantized GatherElements GatherND Identity If Loop MemcpyFromHost MemcpyToHost NonZero OneHot Pad
     QLinearConcat Range ReorderInput ReorderOutput Reshape ReverseSequence Scan ScatterElements ScatterND SequenceAt
     SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength Shape Size Slice SpaceToDepth Split
     SplitToSequence Squeeze TensorScatter Tile Transpose Trilu Unsqueeze`,
  ],
];

const FORMULAS = new Map(OPS.flatMap(([formula, names]) => names.split(/\s+/).map((name) => [name, formula])));

/** The costs that the candidates give, each once. */
function costsBy(formula: Formula, node: TracedNode, candidates: (GraphNode | undefined)[]): KernelCost[] {
  const costs = new Map<string, KernelCost>();
  for (const candidate of candidates) {
    try {
      const cost = formula(node, candidate);
      if (cost && Object.values(cost).every(Number.isInteger)) costs.set(JSON.stringify(cost), cost);
    } catch {
      // The node lacks a tensor that the formula needs, so it stays uncounted.
    }
  }
  return [...costs.values()];
}

/** By the node of that name, else by the profile alone, else by all nodes of its type. Null unless those that fit agree. */
export function costOf(node: TracedNode, { op, named, family }: Origin): KernelCost | null {
  const formula = FORMULAS.get(op);
  if (!formula) return null;
  if (node.outputs[0]?.size === 0) return {};
  for (const candidates of [named, [undefined], family]) {
    const costs = costsBy(formula, node, candidates);
    if (costs.length === 1) return costs[0] as KernelCost;
  }
  return null;
}
