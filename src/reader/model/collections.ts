// What full collections have left in one thread, and who holds the growth.
import type { FieldsOf, RecordOf } from "../../format/records.js";
import { retainersOf, type Sources } from "../../format/stacks/survivors.js";
import { Series } from "./series.js";

const ROWS = 256;
const MAX_UNREAD = 8;

/** The channels of `levels`. */
export const [HEAP, BUFFERS] = [0, 1];

type Retained = Omit<FieldsOf<"retained">, "survivorsAt">;

/** The latest of each kind. A read of a tensor has its very line, and so goes before a function that makes buffers. */
function merge(before: Retained, { heap = before.heap, buffers, section = before.section }: Retained): Retained {
  const isBetter = buffers && (buffers.readBytes || !before.buffers?.readBytes);
  return { heap, buffers: isBetter ? buffers : before.buffers, section };
}

export class Collections {
  readonly levels = new Series(ROWS);
  /** The heap after collections of either kind, and so with the garbage of its old generation. */
  readonly withGarbage = new Series(ROWS);
  /** What the last collection freed of the heap. Null where that was not recorded. */
  lastFreedBytes: number | null = null;
  #retained: Retained = {};
  /** Those that the job has not worked out, as when it never yielded before it was killed. */
  #unread: RecordOf<"survivors">[] = [];

  constructor(private readonly sources: Sources) {}

  get retained(): Retained {
    return this.#unread.map((survivors) => retainersOf(survivors, this.sources)).reduce(merge, this.#retained);
  }

  add(at: number, record: RecordOf<"collected" | "scavenged" | "survivors" | "retained">): void {
    if (record.type === "collected") {
      const time = at - (record.ageSeconds ?? 0);
      this.levels.add(time, time, [record.heapBytes, record.bufferBytes]);
      this.withGarbage.add(time, time, [record.heapBytes]);
      this.lastFreedBytes = record.freedBytes ?? null;
    } else if (record.type === "scavenged") {
      this.withGarbage.add(at, at, [record.heapBytes]);
    } else if (record.type === "survivors") {
      this.#unread = [...this.#unread, record].slice(-MAX_UNREAD);
    } else {
      this.#unread = this.#unread.filter(({ t }) => t > (record.survivorsAt ?? -Infinity));
      this.#retained = merge(this.#retained, record);
    }
  }
}
