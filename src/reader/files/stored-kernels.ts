// The kernel records of one file, with their names put back.
import { type KernelData, type KernelRow, OPERATION_KINDS } from "../../figures/kernel-profile.js";
import type { RecordOf } from "../../format/records.js";

const MAX_NAMES = 30_000;

export interface GpuOperation {
  /** A kernel's name, or the kind of a copy or memset. */
  name: string;
  isKernel: boolean;
  bytes: number | null;
  device: number;
  stream: number;
  /** On the file's clock. */
  start: number;
  seconds: number;
  launch: number | null;
  /** Of the section that launched it, where the run has that. */
  path: string | null;
}

export class StoredKernels {
  readonly #names = new Map<number, string>();

  addName({ id, name }: RecordOf<"kernelName">): void {
    if (this.#names.size < MAX_NAMES) this.#names.set(id, name);
  }

  dataOf({
    error,
    counts,
    total,
    sections,
    kernels,
    launchers = [],
    allocations,
    sampled,
  }: RecordOf<"kernels">): KernelData {
    const rows = Array.from({ length: kernels.length / 3 }, (_, index) => {
      const [id = 0, calls = 0, seconds = 0] = kernels.slice(3 * index, 3 * index + 3);
      return { name: this.#nameOf(id), calls, seconds, sections: [] as KernelRow["sections"] };
    });
    for (let at = 0; at < launchers.length; at += 4) {
      const [row = 0, path = 0, calls = 0, seconds = 0] = launchers.slice(at, at + 4);
      rows[row]?.sections.push({ path: path === 0 ? null : this.#nameOf(path - 1), calls, seconds });
    }
    return { error, counts, total, sections, kernels: rows, allocations, sampled };
  }

  operationsOf({ rows }: RecordOf<"operations">): GpuOperation[] {
    return rows.flatMap(([kind, nameOrBytes, device, stream, start, seconds, launch = null, path]) => {
      if (start == null) return [];
      const isKernel = kind === 0;
      const name = isKernel ? this.#nameOf(nameOrBytes ?? -1) : (OPERATION_KINDS[kind ?? -1] ?? "other");
      const place = { device: device ?? 0, stream: stream ?? 0 };
      return {
        name,
        isKernel,
        bytes: isKernel ? null : (nameOrBytes ?? null),
        ...place,
        start,
        seconds: seconds ?? 0,
        launch,
        path: path == null ? null : this.#nameOf(path),
      };
    });
  }

  #nameOf(id: number): string {
    return this.#names.get(id) ?? `(kernel ${id})`;
  }
}
