// Rank 0's collection of the reports that each rank sends it. The server stores none, and passes each on once.
import type { MemberSettings } from "../worker-messages.js";

// Ranks that run this many reports ahead of rank 0 lose the oldest.
const MAX_PENDING = 1024;

interface Pending {
  texts: (string | null)[];
  count: number;
  /** The deadline for the other ranks' reports, which runs once rank 0 has made its own. */
  timer?: NodeJS.Timeout;
}

export class ReportCollector {
  readonly #pending = new Map<string, Pending>();
  readonly #finished = new Set<string>();

  constructor(
    private readonly settings: MemberSettings,
    private readonly done: (key: string, texts: (string | null)[]) => void,
  ) {}

  add(key: string, rank: number, text: string): void {
    const { worldSize, timeoutMs } = this.settings;
    if (this.#finished.has(key) || !(rank < worldSize)) return;
    const pending: Pending = this.#pending.get(key) ?? { texts: Array(worldSize).fill(null), count: 0 };
    this.#pending.set(key, pending);
    if (pending.texts[rank] === null) pending.count++;
    pending.texts[rank] = text;
    if (rank === 0) pending.timer ??= setTimeout(() => this.#finish(key), timeoutMs);
    if (pending.count === worldSize) this.#finish(key);
    if (this.#pending.size > MAX_PENDING) this.#finish(this.#pending.keys().next().value as string);
  }

  /** Ends every pending report with the values that have arrived. */
  finishAll(): void {
    for (const key of [...this.#pending.keys()]) this.#finish(key);
  }

  #finish(key: string): void {
    const { texts, timer } = this.#pending.get(key) as Pending;
    clearTimeout(timer);
    this.#pending.delete(key);
    if (!timer) return;
    this.#finished.add(key);
    if (this.#finished.size > MAX_PENDING) this.#finished.delete(this.#finished.values().next().value as string);
    this.done(key, texts);
  }
}
