import { join } from "node:path";
import { writeGguf } from "../../../../scripts/tiny-gguf.mjs";
import { addLoadTest } from "../servers/traffic.js";

export { describeLlama as describeWhere } from "../../../support/llama.js";

export function prepare(folder) {
  writeGguf(join(folder, "shop.gguf"), { width: 256, layers: 4 });
  return addLoadTest(folder);
}

export const h100Runs = { "llama-cpu": "llama-cpu" };
