export { describeTfjsNode as describeWhere, prepareTraining as prepare } from "../training/project.js";

export const h100Runs = { before: "tfjs-large", after: "tfjs-large-mended", "slow-data": "tfjs-slow-data" };
