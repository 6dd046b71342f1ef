export { describeTfjsNode as describeWhere, prepareTraining as prepare } from "../training/project.js";

export const h100Runs = { conv: "tfjs-conv-kernels" };
