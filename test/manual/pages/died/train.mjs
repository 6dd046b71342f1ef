import { readFileSync } from "node:fs";
import { model, xs, ys } from "./model.mjs";

for (let step = 1; step <= 100; step++) {
  await model.trainOnBatch(xs, ys);
  if (step === 60) readFileSync("data/shard-2.bin");
}
