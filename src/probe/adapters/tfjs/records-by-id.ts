// A map for ids that count up and mostly die young. A Map alone is slow at that, since it is rebuilt every few
// deletions.

const YOUNG = 1024;

export class RecordsById<T extends { readonly id: number }> {
  readonly #young: (T | null)[] = Array.from({ length: YOUNG }, () => null);
  readonly #old = new Map<number, T>();

  get(id: number): T | undefined {
    const record = this.#young[id & (YOUNG - 1)];
    return record?.id === id ? record : this.#old.get(id);
  }

  /** The record's id must not be here yet. */
  add(record: T): void {
    const slot = record.id & (YOUNG - 1);
    const earlier = this.#young[slot];
    if (earlier) this.#old.set(earlier.id, earlier);
    this.#young[slot] = record;
  }

  delete(record: T): void {
    const slot = record.id & (YOUNG - 1);
    if (this.#young[slot] === record) this.#young[slot] = null;
    else this.#old.delete(record.id);
  }

  values(): T[] {
    return [...this.#old.values(), ...this.#young.filter((record) => record !== null)];
  }
}
