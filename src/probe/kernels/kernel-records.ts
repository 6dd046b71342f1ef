// Writes a profiler's kernel totals, and the operations that are kept in full. A file gets each name once.

import { toNanosecond } from "../../base/units.js";
import { native } from "../addon/load.js";
import type { Recording } from "../recording/recording.js";
import type { KernelWatch } from "./kernel-watch.js";

const MAX_NAME_LENGTH = 8192;
const OPERATIONS_A_RECORD = 5000;

export function recordKernels(watch: KernelWatch, recording: Recording): void {
  const ids = new Map<string, number>();
  const idOf = (name: string) => {
    const id = ids.get(name) ?? ids.size;
    if (id === ids.size) recording.write("kernelName", { id, name: name.slice(0, MAX_NAME_LENGTH) });
    ids.set(name, id);
    return id;
  };

  const writeOperations = () => {
    const { account } = watch;
    const origin = (native().addon?.now() ?? 0) - recording.seconds;
    const timeOf = (seconds: number) => (Math.abs(seconds - origin) < 1e10 ? toNanosecond(seconds - origin) : null);
    const names = new Map<number, number>();
    const rows = (account?.takeDetail() ?? []).map(({ kind, name, device, stream, start, seconds, bytes, launch }) => {
      if (kind === 0 && !names.has(name)) names.set(name, idOf(account?.nameOf(name) ?? ""));
      return [
        kind,
        kind === 0 ? (names.get(name) as number) : bytes,
        device,
        stream,
        timeOf(start),
        seconds,
        timeOf(launch),
      ];
    });
    while (rows.length > 0) recording.write("operations", { rows: rows.splice(0, OPERATIONS_A_RECORD) });
  };

  recording.closing.add(() => watch.stop());
  recording.writingStatus.add(() => {
    const { kernels, ...data } = watch.read();
    if (data.total === null && data.error === null) return;
    recording.write("kernels", {
      ...data,
      kernels: kernels.flatMap(({ name, calls, seconds }) => [idOf(name), calls, seconds]),
    });
    writeOperations();
  });
}
