export type Undo = () => void;

/** The subscribers to one kind of event. */
export class Listeners<Args extends unknown[] = []> {
  #all: ((...args: Args) => void)[] = [];

  get isEmpty(): boolean {
    return this.#all.length === 0;
  }

  add(listener: (...args: Args) => void): Undo {
    this.#all = [...this.#all, listener];
    return () => {
      this.#all = this.#all.filter((each) => each !== listener);
    };
  }

  emit(...args: Args): void {
    // An iterator costs more than a listener until V8 has optimized this, which takes thousands of sections.
    const all = this.#all;
    for (let index = 0; index < all.length; index++) (all[index] as (...args: Args) => void)(...args);
  }
}
