// Chrome's Trace Event JSON, which Perfetto opens.
import { numberFromJson } from "../../base/exact-json.js";
import type { StoredFile, StoredRun } from "../../reader/files/run-folder.js";
import { StoredKernels } from "../../reader/files/stored-kernels.js";
import { labelOf, readNamed } from "./named-records.js";
import { OperationTracks } from "./perfetto-kernels.js";

const MAX_REMEMBERED_SLICES = 100_000;

/** Slices on one thread must nest. They come in the order in which they end, each after those inside it. */
class Lane {
  /** The outermost slices so far, in nanoseconds. */
  readonly #outer: [start: number, end: number][] = [];

  take(start: number, end: number): boolean {
    const outer = this.#outer;
    const before = outer.findLastIndex(([earlier]) => earlier <= start);
    if ((outer.at(-1)?.[1] ?? -Infinity) >= end || (outer[before]?.[1] ?? -Infinity) >= start) return false;
    outer.splice(before + 1, Infinity, [start, end]);
    if (outer.length > MAX_REMEMBERED_SLICES) {
      // Taking two for one can only send a slice that began between them to another lane.
      const [first, second] = outer.slice(-3, -1) as [[number, number], [number, number]];
      outer.splice(-3, 2, [first[0], second[1]]);
    }
    return true;
  }
}

function* eventsOf(
  run: StoredRun,
  file: StoredFile,
  pid: number,
  threads: { count: number; arrows: number },
): Generator<object> {
  const lanes: { lane: Lane; tid: number }[] = [];
  const micros = (seconds: number) => Math.round(Math.max(0, seconds) * 1e9) / 1e3;
  const counter = (name: string, start: number, value: number | null) =>
    value !== null && Number.isFinite(value) ? [{ ph: "C", name, pid, ts: micros(start), args: { value } }] : [];
  const instant = (name: string, start: number) => ({ ph: "i", s: "p", name, pid, ts: micros(start), cat: "event" });
  const [kernels, tracks] = [new StoredKernels(), new OperationTracks(pid, threads)];
  yield { ph: "M", name: "process_name", pid, args: { name: `${labelOf(file)} on ${file.header.host}` } };

  for (const record of readNamed(run, file)) {
    const { start } = record;
    if (record.type === "sample") {
      for (const [name, value] of Object.entries(record.values)) yield* counter(name, start, value);
    } else if (record.type === "metrics") {
      for (const [name, given] of Object.entries(record.values)) {
        const tag = `${name}/${record.phase}`;
        yield* typeof given === "string"
          ? [instant(`${tag} = ${given}`, start)]
          : counter(tag, start, numberFromJson(given));
      }
    } else if (record.type === "kernelName") {
      kernels.addName(record);
    } else if (record.type === "operations") {
      for (const operation of kernels.operationsOf(record))
        yield* tracks.eventsOf(operation, (seconds) => micros(seconds + file.offsetSeconds));
    } else if (record.type === "finding") {
      yield instant(record.message, start);
    } else if (record.type === "section") {
      const { names, duration, finished, values, estimated } = record;
      const [ts, dur] = [micros(start), micros(duration)];
      const span = [Math.round(1e3 * ts), Math.round(1e3 * (ts + dur))] as const;
      let tid = lanes.find(({ lane }) => lane.take(...span))?.tid;
      if (tid === undefined) {
        const lane = new Lane();
        lane.take(...span);
        tid = ++threads.count;
        lanes.push({ lane, tid });
        yield {
          ph: "M",
          name: "thread_name",
          pid,
          tid,
          args: { name: lanes.length === 1 ? "sections" : "overlapping sections" },
        };
      }
      const known = Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null));
      const args = {
        path: names.join("/"),
        ...known,
        ...(estimated.length > 0 && { estimated: estimated.join(" ") }),
        ...(!finished && { unfinished: true }),
      };
      yield { ph: "X", cat: "section", name: names.at(-1), pid, tid, ts, dur, args };
    }
  }
}

export function* toPerfetto(run: StoredRun): Generator<string> {
  const threads = { count: run.files.length, arrows: 0 };
  let separator = "";
  yield '{"displayTimeUnit":"ms","traceEvents":[';
  for (const [index, file] of run.files.entries()) {
    for (const event of eventsOf(run, file, index + 1, threads)) {
      yield `${separator}\n${JSON.stringify(event)}`;
      separator = ",";
    }
  }
  yield "\n]}\n";
}
