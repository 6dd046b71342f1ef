// For NODE_OPTIONS, so it may meet any version of Node, and must never stop one from starting.
// It runs as a copy outside the package (preload-option.ts), where only the probe and Node's own modules can be required.
function sayNotProfiled(reason: string): void {
  try {
    // biome-ignore lint/style/useNodejsImportProtocol: Node 12 has no such prefix.
    require("fs").writeSync(2, `tensorglass: this process is not profiled: ${reason.split("\n")[0]}\n`);
  } catch {
    // Standard error is closed or full.
  }
}

/** The probe takes a few megabytes of the heap, which a thread with a tight limit may not have to spare. */
function hasTinyHeap(): boolean {
  const MIN_MEGABYTES = 32;
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(" ");
  const byFlag = /.*--max[-_]old[-_]space[-_]size=([1-9]\d*)/s.exec(flags)?.[1];
  const { resourceLimits } = process.getBuiltinModule("node:worker_threads");
  return Number(byFlag ?? resourceLimits?.maxOldGenerationSizeMb) < MIN_MEGABYTES;
}

try {
  if (!process.features.require_module)
    sayNotProfiled(`Node ${process.version} cannot require() an ES module. Use 20.19, 22.12 or later.`);
  else if (!hasTinyHeap()) require("./probe.cjs").attach();
} catch (error) {
  sayNotProfiled(String(error));
}
