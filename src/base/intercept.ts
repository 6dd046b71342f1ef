// Wraps another library's method, and takes the wrapper off again, in any order.

// biome-ignore lint/suspicious/noExplicitAny: any method can be wrapped
type Method = (...args: any[]) => any;
type Wrap<M> = (next: M) => M;

interface Chain {
  original: Method;
  wasOwn: boolean;
  wraps: Wrap<Method>[];
  current: Method;
  entry: Method;
}

const chainsByTarget = new WeakMap<object, Map<PropertyKey, Chain>>();

function install(target: Record<PropertyKey, Method>, key: PropertyKey): Chain {
  const original = target[key] as Method;
  const chain: Chain = {
    original,
    wasOwn: Object.hasOwn(target, key),
    wraps: [],
    current: original,
    entry(...args) {
      return chain.current.apply(this, args);
    },
  };
  target[key] = chain.entry;
  return chain;
}

/** `wrap` may be called again whenever wrappers come or go, so it must keep no state. Returns the undo. */
export function intercept<T extends object, K extends keyof T>(object: T, key: K, wrap: Wrap<T[K]>): () => void {
  const target = object as Record<PropertyKey, Method>;
  const chains = chainsByTarget.get(target) ?? new Map<PropertyKey, Chain>();
  chainsByTarget.set(target, chains);
  const chain = chains.get(key) ?? install(target, key);
  chains.set(key, chain);

  const own: Wrap<Method> = (next) => wrap(next as T[K]) as Method;
  const rebuild = (wraps: Wrap<Method>[]) => {
    chain.wraps = wraps;
    chain.current = wraps.reduce<Method>((next, each) => each(next), chain.original);
  };
  rebuild([...chain.wraps, own]);

  return () => {
    if (!chain.wraps.includes(own)) return;
    rebuild(chain.wraps.filter((each) => each !== own));
    if (chain.wraps.length > 0) return;
    chains.delete(key);
    // If someone else has wrapped ours since, it stays in place and passes calls through.
    if (target[key] !== chain.entry) return;
    if (chain.wasOwn) target[key] = chain.original;
    else delete target[key];
  };
}

export function undoAll(undos: (() => void)[]): void {
  for (const undo of undos.splice(0).reverse()) undo();
}
