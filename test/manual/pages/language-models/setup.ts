// runs/llama-cpu was recorded on an H100: node-llama-cpp with a model of a billion weights and `gpuLayers: 0`.
import { join } from "node:path";
import { writeGguf } from "../../../../scripts/tiny-gguf.mjs";
import { addLoadTest } from "../servers/traffic.js";

export { describeLlama as describeWhere } from "../../../support/llama.js";

export function prepare(folder) {
  writeGguf(join(folder, "shop.gguf"), { width: 256, layers: 4 });
  return addLoadTest(folder);
}
