// Clocks and timers of tensorglass's own. A job's tests may fake the global ones, and must neither meet ours there nor
// stop them.

let clock: typeof performance | undefined;

/** Monotonic. */
export function nowMs(): number {
  clock ??= process.getBuiltinModule("node:perf_hooks").performance as typeof performance;
  return clock.now();
}

export const unixSeconds = () => (nowMs() + (clock as typeof performance).timeOrigin) / 1000;

// Node has had it since 16, and TypeScript's library of this target has not.
const { waitAsync } = Atomics as unknown as {
  waitAsync(cell: Int32Array, index: number, value: number, ms: number): { value: string | Promise<string> };
};

/** As `setTimeout`, but it keeps no process alive. Returns the function that cancels it. */
export function after(ms: number, callback: () => void): () => void {
  const cell = new Int32Array(new SharedArrayBuffer(4));
  Promise.resolve(waitAsync(cell, 0, 0, ms).value).then(() => cell[0] === 0 && callback());
  return () => {
    cell[0] = 1;
    Atomics.notify(cell, 0);
  };
}

/** As `setInterval`, in the same way. */
export function every(ms: number, callback: () => void): () => void {
  const repeat = () => {
    cancel = after(ms, repeat);
    callback();
  };
  let cancel = after(ms, repeat);
  return () => cancel();
}
