// As `intercept`, for own methods that are called for every tensor: nothing stands between the caller and a wrapper.
// A wrapper is made once and put in place again and again, because V8 compiles what a function closes over into it only
// while there is one such function.

type Method = ((...args: never[]) => unknown) & { [TAKEN_OFF]?: Method | undefined };
type Target = Record<PropertyKey, Method>;

/** On a wrapper that has been given up while another lay over it: the method beneath. */
const TAKEN_OFF = Symbol.for("tensorglass.replaced.1");

export class Replacements {
  readonly #made = new Map<unknown, { next: Method; wrapper: Method }>();
  readonly #inPlace: { target: Target; key: PropertyKey; next: Method; wrapper: Method }[] = [];

  /** `name` tells this wrapper from the others of the set. */
  put<T extends object, K extends keyof T>(name: string, object: T, key: K, wrap: (next: T[K]) => T[K]): void {
    const target = object as Target;
    const next = target[key] as Method;
    const earlier = this.#made.get(name);
    const made = earlier?.next === next ? earlier : { next, wrapper: wrap(next as T[K]) as Method };
    this.#made.set(name, made);
    this.#inPlace.push({ target, key, ...made });
    target[key] = made.wrapper;
  }

  /** False if someone else has wrapped one of them since. That one stays, and must from then on only pass calls on. */
  takeOff(): boolean {
    let allAreOff = true;
    for (const { target, key, next, wrapper } of this.#inPlace.splice(0)) {
      if (target[key] !== wrapper) {
        wrapper[TAKEN_OFF] = next;
        allAreOff = false;
        continue;
      }
      let beneath = next;
      while (beneath[TAKEN_OFF]) beneath = beneath[TAKEN_OFF];
      target[key] = beneath;
    }
    return allAreOff;
  }
}
