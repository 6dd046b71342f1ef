export { RunModel } from "../../reader/model/run-model.js";
export { buildReport } from "../../reader/report.js";
export { writePage } from "./html.js";
