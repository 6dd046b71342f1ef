export { describeTfjsNode as describeWhere, prepareTraining as prepare } from "./project.js";
