import { prepareTraining } from "../training/project.js";

export { describeWithH100 as describeWhere } from "../training/project.js";

export const prepare = (folder) => prepareTraining(folder, { full: "tfjs-leak" });
