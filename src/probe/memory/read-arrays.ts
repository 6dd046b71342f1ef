// While array buffers grow: whether the arrays that `dataSync` and its kin return are what stays.

import type { Undo } from "../../base/listeners.js";
import type { Site } from "../../base/sources/site.js";
import type { RecordedRetainer } from "../../format/records.js";
import { explaining } from "../../format/stacks/survivors.js";
import { frameworks } from "../adapters/frameworks.js";
import { native } from "../addon/load.js";
import { captureSite, rationedCapture } from "../stacks/call-site.js";

const MAX_READS = 20_000;
// Beside a copy this large, a stack costs little.
const ALWAYS_TRACED_BYTES = 1 << 16;

const affordableSite = rationedCapture(0.005);

interface Read {
  name: string;
  site: Site;
  bytes: number;
  /** On the sampler's clock. */
  at: number;
  isAlive(): boolean;
  /** It was alive when the reads were last looked at. */
  isCounted: boolean;
}

export class ReadArrays {
  #reads: Read[] = [];

  readonly stop: Undo = frameworks.watchTransfers(({ name, bytes, result }) => {
    const { addon } = native();
    const isWanted = name.startsWith("data") && this.#reads.length < MAX_READS;
    const site = isWanted && (bytes >= ALWAYS_TRACED_BYTES ? captureSite() : affordableSite());
    const follow = (values: unknown) => {
      if (!site || !addon || !ArrayBuffer.isView(values)) return;
      const isAlive = addon.watchLife(values.buffer);
      this.#reads.push({ name, site, bytes, at: addon.now(), isAlive, isCounted: false });
    };
    if (site && result instanceof Promise) result.then(follow, () => {});
    else follow(result);
    return () => {};
  });

  /** `grownBytes` is the growth since the last call. Reads after the full collection at `collectedAt` may be garbage. */
  blame(grownBytes: number, collectedAt: number): RecordedRetainer | null {
    const judged = this.#reads
      .filter(({ at }) => at < collectedAt)
      .map((read) => ({ ...read, gainedBytes: (Number(read.isAlive()) - Number(read.isCounted)) * read.bytes }));
    this.#reads = this.#reads.filter(({ isAlive }) => isAlive());
    for (const read of this.#reads) read.isCounted = read.at < collectedAt;
    const read = explaining(judged, grownBytes)?.at(-1);
    return read ? { ...read.site, name: read.name, lines: [read.site.line], readBytes: read.bytes } : null;
  }
}
