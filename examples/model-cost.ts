// What a model costs: its layers, and where the time of a training step goes.
import { profileOps, summarizeModel, toTable } from "tensorglass";
import { createModel, loadDigits, toTensors } from "./setup.js";

const model = createModel();
console.log(toTable(summarizeModel(model)));

const { xs, ys } = toTensors(loadDigits(40));
await model.trainOnBatch(xs, ys); // the first step also makes the optimizer's state
const ops = await profileOps(() => model.trainOnBatch(xs, ys));
console.log(`\n${toTable(ops, { by: "shapes", top: 6 })}\n\n${toTable(ops, { by: "layer" })}`);
