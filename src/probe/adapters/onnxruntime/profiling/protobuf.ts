// Walks a protobuf message in memory or in a file. It reads only the fields that are asked for, so that a model's
// weights are never loaded a second time.
import { readSync } from "node:fs";
import Pbf from "pbf";

const WINDOW_BYTES = 64 * 1024;
/** A key and a length, or a key and a number. */
const HEAD_BYTES = 20;
const [VARINT, FIXED64, DELIMITED, FIXED32] = [0, 1, 2, 5];

/** Gives a reader that stands at `position`, and has `length` bytes ahead of it unless the data ends first. */
export type Source = (position: number, length: number) => Pbf;

export function sourceOfBytes(bytes: Uint8Array): Source {
  const pbf = new Pbf(bytes);
  return (position) => Object.assign(pbf, { pos: position });
}

export function sourceOfFile(descriptor: number): Source {
  let [start, pbf] = [0, new Pbf(new Uint8Array(0))];
  return (position, length) => {
    if (position < start || position + length > start + pbf.length) {
      const window = new Uint8Array(Math.max(length, WINDOW_BYTES));
      [start, pbf] = [position, new Pbf(window.subarray(0, readSync(descriptor, window, 0, window.length, position)))];
    }
    return Object.assign(pbf, { pos: position - start });
  };
}

const cutShort = (position: number) => new Error(`the field at byte ${position} is cut short`);

function varintAt(pbf: Pbf, fieldPosition: number, isSigned = false): number {
  try {
    return pbf.readVarint(isSigned);
  } catch {
    throw cutShort(fieldPosition);
  }
}

/** The bytes of a field's value, or of a whole message. */
export class Field {
  constructor(
    private readonly source: Source,
    private readonly start: number,
    readonly length: number,
  ) {}

  bytes(): Uint8Array {
    const { buf, pos } = this.source(this.start, this.length);
    return buf.subarray(pos, pos + this.length);
  }

  text(): string {
    return Buffer.from(this.bytes()).toString();
  }

  /** One integer, or a packed list of them. */
  integers(): number[] {
    const pbf = new Pbf(this.bytes());
    const values = [];
    while (pbf.pos < pbf.length) values.push(varintAt(pbf, this.start, true));
    return values;
  }

  /** Calls the reader of each field that has one, by the field's number. Throws where this is no message. */
  read(readers: Record<number, (field: Field) => unknown>): void {
    const end = this.start + this.length;
    for (let position = this.start; position < end; ) {
      const pbf = this.source(position, HEAD_BYTES);
      const head = pbf.pos;
      const key = varintAt(pbf, position);
      const type = key & 7;
      if (key < 8 || ![VARINT, FIXED64, DELIMITED, FIXED32].includes(type)) {
        throw new Error(`byte ${position} begins no field`);
      }
      const declared = type === DELIMITED ? varintAt(pbf, position) : type === FIXED64 ? 8 : 4;
      const offset = pbf.pos - head;
      if (type === VARINT) varintAt(pbf, position);
      const length = type === VARINT ? pbf.pos - head - offset : declared;
      const next = position + offset + length;
      if (next > end) throw cutShort(position);
      readers[key >>> 3]?.(new Field(this.source, position + offset, length));
      position = next;
    }
  }
}
