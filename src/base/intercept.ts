// Wraps another library's method, and takes the wrapper off again, in any order.

// biome-ignore lint/suspicious/noExplicitAny: any method can be wrapped
type Method = (...args: any[]) => any;
type Wrap<M> = (next: M) => M;
type Target = Record<PropertyKey, Method>;

/** The wrappers of one method. The job may have its own copy of tensorglass, and all copies share this shape. */
interface Chain {
  target: Target;
  key: PropertyKey;
  /** Undefined where the method is inherited. */
  descriptor: PropertyDescriptor | undefined;
  original: Method;
  wraps: Wrap<Method>[];
  current: Method;
  entry: Method;
}

const CHAIN = Symbol.for("tensorglass.intercept.1");

function install(target: Target, key: PropertyKey): Chain {
  const descriptor = Object.getOwnPropertyDescriptor(target, key);
  const method = target[key] as Method;
  // An inherited method is looked up at each call, since its prototype may be wrapped or unwrapped meanwhile.
  const original: Method = descriptor
    ? method
    : function (this: unknown, ...args) {
        return Object.getPrototypeOf(target)[key].apply(this, args);
      };
  const chain: Chain = {
    target,
    key,
    descriptor,
    original,
    wraps: [],
    current: original,
    entry(...args) {
      return chain.current.apply(this, args);
    },
  };
  Object.defineProperties(chain.entry, {
    [CHAIN]: { value: chain },
    name: { value: method.name },
    length: { value: method.length },
  });
  const enumerable = descriptor?.enumerable ?? false;
  Object.defineProperty(target, key, { value: chain.entry, enumerable, writable: true, configurable: true });
  return chain;
}

/** `wrap` may be called again whenever wrappers come or go, so it must keep no state. Returns the undo. */
export function intercept<T extends object, K extends keyof T>(object: T, key: K, wrap: Wrap<T[K]>): () => void {
  const target = object as Target;
  const found = (target[key] as { [CHAIN]?: Chain })[CHAIN];
  const chain = found?.target === target && found.key === key ? found : install(target, key);

  const own: Wrap<Method> = (next) => wrap(next as T[K]) as Method;
  const rebuild = (wraps: Wrap<Method>[]) => {
    chain.wraps = wraps;
    chain.current = wraps.reduce<Method>((next, each) => each(next), chain.original);
  };
  rebuild([...chain.wraps, own]);

  return () => {
    if (!chain.wraps.includes(own)) return;
    rebuild(chain.wraps.filter((each) => each !== own));
    // If someone else has wrapped ours since, it stays in place and passes calls through.
    if (chain.wraps.length > 0 || target[key] !== chain.entry) return;
    if (chain.descriptor) Reflect.defineProperty(target, key, chain.descriptor);
    else Reflect.deleteProperty(target, key);
  };
}

export function undoAll(undos: (() => void)[]): void {
  for (const undo of undos.splice(0).reverse()) undo();
}
