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
    for (const listener of this.#all) listener(...args);
  }
}
