export { buildReport } from "../analysis/report.js";
export { RunModel } from "../analysis/run-model.js";
export { writePage } from "./html.js";
