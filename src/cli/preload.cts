// For NODE_OPTIONS, so it may meet any version of Node, and must never stop one from starting.
try {
  if (process.features.require_module) require("./attach.js");
} catch (error) {
  console.error(`tensorglass: this process is not profiled: ${error}`);
}
