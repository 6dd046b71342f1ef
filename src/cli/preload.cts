// For NODE_OPTIONS, so it may meet any version of Node, and must never stop one from starting.
// It runs as a copy outside the package (preload-option.ts), where only attach.js can be required.
function sayNotProfiled(reason: string): void {
  try {
    // biome-ignore lint/style/useNodejsImportProtocol: Node 12 has no such prefix.
    require("fs").writeSync(2, `tensorglass: this process is not profiled: ${reason.split("\n")[0]}\n`);
  } catch {
    // Standard error is closed or full.
  }
}

try {
  if (process.features.require_module) require("./attach.js");
  else sayNotProfiled(`Node ${process.version} cannot require() an ES module. Use 20.19, 22.12 or later.`);
} catch (error) {
  sayNotProfiled(String(error));
}
