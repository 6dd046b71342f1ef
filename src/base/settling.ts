export const isPromiseLike = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as PromiseLike<unknown>)?.then === "function";

/** Runs `body`, sync or async. Once it is over, however it ended, cleans up; if it did not throw, gives `result()`. */
export function afterSettling<T>(body: () => unknown, cleanUp: () => void, result: () => T): T | Promise<T> {
  let pending = false;
  try {
    const value = body();
    pending = isPromiseLike(value);
    if (pending) return Promise.resolve(value).finally(cleanUp).then(result);
  } finally {
    if (!pending) cleanUp();
  }
  return result();
}
