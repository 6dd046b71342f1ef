// TensorBoard's event files: TFRecords of tensorflow.Event messages.
import { accessSync, constants } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import type Pbf from "pbf";
import { messageOf } from "../../base/errors.js";
import { makeFolder } from "../../base/folders.js";
import { load, threads } from "../../base/package-files.js";
import type { ValueHistogram } from "../../probe/numerics/value-histogram.js";
import { Appender } from "../../probe/recording/appender.js";

const WRITE_DELAY_SECONDS = 2;

// Field numbers, from event.proto and summary.proto.
const EVENT = { wallTime: 1, step: 2, fileVersion: 3, summary: 5 };
const SUMMARY_VALUE = 1;
const VALUE = { tag: 1, simpleValue: 2, histogram: 5 };
const HISTOGRAM = { min: 1, max: 2, count: 3, sum: 4, sumSquares: 5, limits: 6, counts: 7 };

// A record is its length in 8 bytes, that length's checksum, the event, and the event's checksum.
const HEAD_BYTES = 12;

let filesOpened = 0;

/** Throws where the two libraries cannot be found, as in a bundle. */
export const loadEncoders = () => ({
  Encoder: load<{ default: typeof Pbf }>("pbf").default,
  crc32c: load<{ buf(bytes: Uint8Array): number }>("crc-32/crc32c").buf,
});

export function checkWritable(folder: string): void {
  try {
    makeFolder(folder);
    accessSync(folder, constants.W_OK | constants.X_OK);
  } catch (cause) {
    const message = `tensorglass: TensorBoard's files cannot be written in ${folder}: ${messageOf(cause)}. Choose another logDir.`;
    throw new Error(message, { cause });
  }
}

type Scalars = { values: Record<string, number>; suffix: string };

function writeScalar([tag, value]: [string, number], pbf: Pbf): void {
  pbf.writeStringField(VALUE.tag, tag);
  pbf.writeFloatField(VALUE.simpleValue, value);
}

function writeSummary({ values, suffix }: Scalars, pbf: Pbf): void {
  for (const name in values) pbf.writeMessage(SUMMARY_VALUE, writeScalar, [name + suffix, values[name] as number]);
}

function writeHistogram(histogram: ValueHistogram, pbf: Pbf): void {
  for (const [name, field] of Object.entries(HISTOGRAM)) {
    const value = histogram[name as keyof ValueHistogram];
    if (typeof value === "number") pbf.writeDoubleField(field, value);
    else pbf.writePackedDouble(field, value);
  }
}

function writeTaggedHistogram([tag, histogram]: [string, ValueHistogram], pbf: Pbf): void {
  pbf.writeStringField(VALUE.tag, tag);
  pbf.writeMessage(VALUE.histogram, writeHistogram, histogram);
}

function writeHistograms(byTag: Map<string, ValueHistogram>, pbf: Pbf): void {
  for (const entry of byTag) pbf.writeMessage(SUMMARY_VALUE, writeTaggedHistogram, entry);
}

export class EventFile {
  readonly #appender: Appender;
  readonly #pbf = new (loadEncoders().Encoder)();
  readonly #crc32c = loadEncoders().crc32c;

  constructor(folder: string, onFailure: (message: string) => void) {
    // TensorBoard reads a folder's files in the order of their names.
    const serial = String(filesOpened++).padStart(6, "0");
    const name = `events.out.tfevents.${Math.floor(Date.now() / 1000)}.${hostname()}.${process.pid}.${threads().threadId}.${serial}`;
    this.#appender = new Appender(join(folder, name), WRITE_DELAY_SECONDS, onFailure);
    this.#begin().writeStringField(EVENT.fileVersion, "brain.Event:2");
    this.#end();
  }

  /** Each value is tagged with its name and `suffix`. */
  addScalars(values: Record<string, number>, suffix: string, step: number): void {
    this.#addSummary(step, writeSummary, { values, suffix });
  }

  addHistograms(byTag: Map<string, ValueHistogram>, step: number): void {
    this.#addSummary(step, writeHistograms, byTag);
  }

  close(): void {
    this.#appender.close();
  }

  #addSummary<T>(step: number, write: (content: T, pbf: Pbf) => void, content: T): void {
    const pbf = this.#begin();
    pbf.writeVarintField(EVENT.step, step);
    pbf.writeMessage(EVENT.summary, write, content);
    this.#end();
  }

  #begin(): Pbf {
    const pbf = this.#pbf;
    pbf.pos = 0;
    pbf.realloc(HEAD_BYTES);
    pbf.pos = HEAD_BYTES;
    pbf.writeDoubleField(EVENT.wallTime, Date.now() / 1000);
    return pbf;
  }

  #end(): void {
    const pbf = this.#pbf;
    const eventEnd = pbf.pos;
    pbf.writeFixed32(this.#checksum(HEAD_BYTES, eventEnd));
    const recordEnd = pbf.pos;
    pbf.pos = 0;
    pbf.writeFixed64(eventEnd - HEAD_BYTES);
    pbf.writeFixed32(this.#checksum(0, 8));
    this.#appender.append(pbf.buf.subarray(0, recordEnd));
  }

  #checksum(start: number, end: number): number {
    const crc = this.#crc32c(this.#pbf.buf.subarray(start, end));
    return (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0;
  }
}
