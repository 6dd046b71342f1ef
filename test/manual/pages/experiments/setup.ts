export { describeTfjsNode as describeWhere, prepareTraining as prepare } from "../training/project.js";
