/** The present stack, innermost first, unformatted. It is empty where `Error` is frozen. */
export function captureFrames(depth: number): NodeJS.CallSite[] {
  const { prepareStackTrace, stackTraceLimit } = Error;
  // Reflect.set fails quietly under --frozen-intrinsics.
  if (!Reflect.set(Error, "prepareStackTrace", (_: Error, frames: NodeJS.CallSite[]) => frames)) return [];
  Error.stackTraceLimit = depth;
  const holder: { stack?: NodeJS.CallSite[] } = {};
  Error.captureStackTrace(holder);
  const { stack } = holder;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return Array.isArray(stack) ? stack : [];
}
