// Writes a profiler's kernel totals, and the operations that are kept in full. A file gets each name and path once.

import { toNanosecond } from "../../base/units.js";
import { native } from "../addon/load.js";
import type { Recording } from "../recording/recording.js";
import type { KernelSource } from "./kernel-watch.js";

const MAX_NAME_LENGTH = 8192;
const MAX_LAUNCHERS = 16;
const OPERATIONS_A_RECORD = 5000;

export function recordKernels(watch: KernelSource, recording: Recording): void {
  const ids = new Map<string, number>();
  const idOf = (name: string) => {
    const id = ids.get(name) ?? ids.size;
    if (id === ids.size) recording.write("kernelName", { id, name: name.slice(0, MAX_NAME_LENGTH) });
    ids.set(name, id);
    return id;
  };

  const writeOperations = () => {
    const origin = (native().addon?.now() ?? 0) - recording.seconds;
    const timeOf = (seconds: number) => (Math.abs(seconds - origin) < 1e10 ? toNanosecond(seconds - origin) : null);
    const rows = watch
      .takeOperations()
      .map(({ kind, name, path, device, stream, start, seconds, bytes, launch }) => [
        kind,
        name === null ? bytes : idOf(name),
        device,
        stream,
        timeOf(start),
        seconds,
        timeOf(launch),
        path === null ? null : idOf(path),
      ]);
    while (rows.length > 0) recording.write("operations", { rows: rows.splice(0, OPERATIONS_A_RECORD) });
  };

  recording.closing.add(() => watch.stop());
  recording.writingStatus.add(() => {
    const { kernels, ...data } = watch.read();
    if (data.total === null && data.error === null) return;
    recording.write("kernels", {
      ...data,
      kernels: kernels.flatMap(({ name, calls, seconds }) => [idOf(name), calls, seconds]),
      launchers: kernels.flatMap(({ sections }, row) =>
        sections
          .slice(0, MAX_LAUNCHERS)
          .flatMap(({ path, calls, seconds }) => [row, path === null ? 0 : 1 + idOf(path), calls, seconds]),
      ),
    });
    writeOperations();
  });
}
