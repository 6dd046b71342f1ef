// The bandwidth of each card's memory, in gigabytes of 10⁹ bytes a second, from NVIDIA's datasheets.
const GIGABYTES_BY_CARD = new Map([
  ["NVIDIA H200", 4800],
  ["NVIDIA H100 NVL", 3900],
  ["NVIDIA H100 80GB HBM3", 3350],
  ["NVIDIA H100 PCIe", 2000],
  ["NVIDIA A100-SXM4-80GB", 2039],
  ["NVIDIA A100 80GB PCIe", 1935],
  ["NVIDIA A100-SXM4-40GB", 1555],
  ["NVIDIA A100-PCIE-40GB", 1555],
  ["NVIDIA A10", 600],
  ["NVIDIA L4", 300],
  ["NVIDIA L40S", 864],
  ["Tesla T4", 320],
  ["Tesla V100-SXM2-16GB", 900],
  ["Tesla V100-PCIE-32GB", 900],
  ["NVIDIA GeForce RTX 3090", 936],
  ["NVIDIA GeForce RTX 4090", 1008],
]);

/** In bytes a second. Null for a card that is not listed. */
export const bandwidthOf = (card: string) => 1e9 * (GIGABYTES_BY_CARD.get(card) ?? 0) || null;
