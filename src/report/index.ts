export { analyze } from "./analysis.js";
export { writePage } from "./html.js";
export { buildReport } from "./report.js";
