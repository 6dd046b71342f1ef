// What full collections have left in one thread, and who holds the growth.
import type { FieldsOf, RecordOf } from "../run/records.js";
import { Series } from "./series.js";

const ROWS = 256;

/** The channels of `levels`. */
export const [HEAP, BUFFERS] = [0, 1];

export class Collections {
  readonly levels = new Series(ROWS);
  /** The latest of each. */
  retained: FieldsOf<"retained"> = {};

  add(at: number, record: RecordOf<"collected" | "retained">): void {
    if (record.type === "collected") {
      const time = at - (record.ageSeconds ?? 0);
      this.levels.add(time, time, [record.heapBytes, record.bufferBytes]);
      return;
    }
    const { heap = this.retained.heap, buffers = this.retained.buffers, section = this.retained.section } = record;
    this.retained = { heap, buffers, section };
  }
}
