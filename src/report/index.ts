export { analyze } from "../analysis/analysis.js";
export { buildReport } from "../analysis/report.js";
export { writePage } from "./html.js";
