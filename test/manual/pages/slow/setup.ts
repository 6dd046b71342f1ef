import { prepareTraining } from "../training/project.js";

export { describeWithH100 as describeWhere } from "../training/project.js";

export const prepare = (folder) =>
  prepareTraining(folder, { before: "tfjs-large", after: "tfjs-large-mended", "slow-data": "tfjs-slow-data" });
