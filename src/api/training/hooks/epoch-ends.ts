// The step at which each epoch ended, kept beside TensorBoard's files for a job that resumes and cannot work it out.
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";

const FILE = "tensorglass-epochs.txt";

export function noteEpochEnd(folder: string, epoch: number, step: number): void {
  appendFileSync(join(folder, FILE), `epoch ${epoch} step ${step}\n`);
}

/** The latest note holds, since an epoch can be run again. Null where there is none. */
export function stepAtEndOf(folder: string, epoch: number): number | null {
  try {
    const notes = readFileSync(join(folder, FILE), "utf8").matchAll(new RegExp(`epoch ${epoch} step (\\d+)\n`, "g"));
    const step = [...notes].at(-1)?.[1];
    return step === undefined ? null : Number(step);
  } catch {
    return null;
  }
}
