// GPU operations as Trace Events: a track for each stream, and an arrow from each launch to its work.
import { shortKernelName } from "../../figures/kernel-text.js";
import type { GpuOperation } from "../../reader/files/stored-kernels.js";

// A slice needs some length for an arrow to start from it.
const LAUNCH_MICROS = 0.001;

export class OperationTracks {
  readonly #tids = new Map<string, number>();
  /** By stream: when the last slice of each of its tracks ends. */
  readonly #ends = new Map<string, number[]>();
  readonly #shortNames = new Map<string, string>();

  /** `ids` counts the threads and the arrows of the whole trace. */
  constructor(
    private readonly pid: number,
    private readonly ids: { count: number; arrows: number },
  ) {}

  /** `micros` leads from the file's clock to the trace's. */
  *eventsOf(operation: GpuOperation, micros: (seconds: number) => number): Generator<object> {
    const { pid } = this;
    const { name, isKernel, bytes, device, stream, start, seconds, launch } = operation;
    const short = this.#shortNames.get(name) ?? shortKernelName(name);
    this.#shortNames.set(name, short);
    const [ts, dur] = [micros(start), Math.round(seconds * 1e9) / 1e3];
    const tid = yield* this.#track(this.#freeTrack(`GPU ${device}, stream ${stream}`, ts, ts + dur));
    const slice = { ph: "X", cat: isKernel ? "kernel" : "memory", name: short, pid, tid, ts, dur };
    yield { ...slice, args: isKernel ? { name } : { bytes } };
    if (launch === null) return;
    const from = { pid, tid: yield* this.#track("launches"), ts: micros(launch) };
    const arrow = { cat: "launch", name: "launch", id: ++this.ids.arrows };
    yield { ph: "X", cat: "launch", name: short, ...from, dur: LAUNCH_MICROS };
    yield { ph: "s", ...arrow, ...from };
    yield { ph: "f", bp: "e", ...arrow, pid, tid, ts };
  }

  /** A kernel may begin before the last of its stream has ended, and Perfetto drops a slice that overlaps another. */
  #freeTrack(stream: string, from: number, to: number): string {
    const ends = this.#ends.get(stream) ?? [];
    this.#ends.set(stream, ends);
    const free = ends.findIndex((end) => end <= from + LAUNCH_MICROS / 2);
    const track = free < 0 ? ends.length : free;
    ends[track] = to;
    return track === 0 ? stream : `${stream}, overlapping ${track}`;
  }

  *#track(name: string): Generator<object, number> {
    if (!this.#tids.has(name)) {
      this.#tids.set(name, ++this.ids.count);
      yield { ph: "M", name: "thread_name", pid: this.pid, tid: this.ids.count, args: { name } };
    }
    return this.#tids.get(name) as number;
  }
}
