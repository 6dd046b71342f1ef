// The addon takes stacks through parts of V8 that no promise covers, so it does so only where that has been tested.

/** Those of Node 20, 22, 24 and 26. */
const TESTED_V8 = ["11.3", "12.4", "13.6", "14.6"];

/** Why the addon must take no stacks in this process. Null where it may. */
export function describeUntestedV8(): string | null {
  const { v8, electron } = process.versions;
  if (electron) return "that has not been tested on Electron";
  const isPlainBuild = !Reflect.get(process.config.variables, "v8_enable_pointer_compression");
  if (isPlainBuild && TESTED_V8.some((version) => v8.startsWith(`${version}.`))) return null;
  return `that has not been tested on this build of V8 (${v8}). Use a usual build of Node 20, 22, 24 or 26`;
}
