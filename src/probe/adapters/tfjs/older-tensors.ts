// Sizes up the tensors that existed before the hooks did. tfjs keeps them in a WeakMap only.
import { inspect } from "node:util";
import type { DataInfo, Engine, Tensor } from "./engine.js";

// Reading an entry takes some microseconds, and starting a profiler should take few milliseconds.
const MAX_BUFFERS_TO_READ = 2000;

export interface OlderTensors {
  bytes: number;
  exact: boolean;
}

/** `util.inspect` is the one public way to see inside a WeakMap. Null unless it shows every buffer. */
function readBuffers({ state }: Engine): { dtype: string; bytes: number }[] | null {
  if (state.numDataBuffers > MAX_BUFFERS_TO_READ) return null;
  const text = inspect(state.tensorInfo, {
    showHidden: true,
    depth: 1,
    colors: false,
    numericSeparator: false,
    maxArrayLength: MAX_BUFFERS_TO_READ,
  });
  const buffers = [...text.matchAll(/dtype: '(\w+)',\s+shape: \S+,\s+bytes: (\d+)/g)].map(([, dtype, bytes]) => ({
    dtype: dtype as string,
    bytes: Number(bytes),
  }));
  return buffers.length === state.numDataBuffers ? buffers : null;
}

/** The bytes of all live tensors, each buffer once, by tfjs's sizes. `reachable` are those that tfjs lists. */
export function measureOlderTensors(engine: Engine, reachable: [Tensor, DataInfo][]): OlderTensors {
  const { state } = engine;
  const listed = [...new Set(reachable.map(([, info]) => info))].map(({ bytes }) => bytes);
  const sum = (sizes: number[]) => sizes.reduce((total, bytes) => total + bytes, 0);
  if (state.numDataBuffers === listed.length) return { bytes: sum(listed), exact: true };

  // On the TensorFlow backend a view has a data id of its own, and only its size gives it away.
  const viewsAreHidden = engine.backendName === "tensorflow";
  const buffers = readBuffers(engine);
  if (!buffers) {
    const exact = !viewsAreHidden && state.numTensors - reachable.length === state.numDataBuffers - listed.length;
    const aliasBytes = sum(reachable.map(([, info]) => info.bytes)) - sum(listed);
    return { bytes: state.numBytes - aliasBytes, exact };
  }
  const sizes = buffers.map((buffer) => buffer.bytes);
  const occurrences = (list: number[], bytes: number) => list.filter((each) => each === bytes).length;
  const mayHoldViews =
    viewsAreHidden &&
    [...new Set(sizes)].some((bytes) => occurrences(sizes, bytes) > Math.max(1, occurrences(listed, bytes)));
  return { bytes: sum(sizes), exact: !mayHoldViews && buffers.every((buffer) => buffer.dtype !== "complex64") };
}
