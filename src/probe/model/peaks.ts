// Dense peaks from NVIDIA's datasheets. These often quote twice as much, which assumes sparsity.

export const PRECISIONS = ["fp32", "tf32", "fp16", "bf16"] as const;
export type Precision = (typeof PRECISIONS)[number];

type Teraflops = [fp32: number, tf32: number | null, fp16: number, bf16: number | null];

const CARDS: [names: string[], Teraflops][] = [
  [
    ["NVIDIA H100 80GB HBM3", "NVIDIA H200"],
    [67, 494.5, 989.5, 989.5],
  ],
  [["NVIDIA H100 PCIe"], [51.2, 378, 756, 756]],
  [["NVIDIA H100 NVL"], [60, 417.5, 835.5, 835.5]],
  [
    ["NVIDIA A100-SXM4-40GB", "NVIDIA A100-SXM4-80GB", "NVIDIA A100-PCIE-40GB", "NVIDIA A100 80GB PCIe"],
    [19.5, 156, 312, 312],
  ],
  [["NVIDIA A10"], [31.2, 62.5, 125, 125]],
  [["NVIDIA L4"], [30.3, 60, 121, 121]],
  [["NVIDIA L40S"], [91.6, 183, 362, 362]],
  [["Tesla T4"], [8.1, null, 65, null]],
  [["Tesla V100-SXM2-16GB"], [15.7, null, 125, null]],
  [["Tesla V100-PCIE-32GB"], [14, null, 112, null]],
  [["NVIDIA GeForce RTX 3090"], [35.6, 35.6, 71, 71]],
  [["NVIDIA GeForce RTX 4090"], [82.6, 82.6, 165, 165]],
];

/** In FLOP/s. Names match whole: an L4 is not an L40S. */
export function peakOf(card: string, precision: Precision): number | null {
  const teraflops = CARDS.find(([names]) => names.includes(card))?.[1][PRECISIONS.indexOf(precision)];
  return teraflops ? teraflops * 1e12 : null;
}
