// The watcher outlives the job, so it makes the files of processes that died whole by themselves.

import { appendFileSync, copyFileSync, existsSync, lstatSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname } from "node:path";
import { stateFileIn } from "../../format/last-state.js";
import { isAlive } from "../../reader/files/liveness.js";
import type { StoredRun } from "../../reader/files/run-folder.js";

/** A state that had to lie among the temporary files moves into the run's folder. */
function fetchState(link: string): void {
  if (!lstatSync(link, { throwIfNoEntry: false })?.isSymbolicLink() || !existsSync(link)) return;
  const target = realpathSync(link);
  if (dirname(target) !== realpathSync(tmpdir())) return;
  rmSync(link);
  copyFileSync(target, link);
  rmSync(target);
}

export function keepLostEnds({ folder, files }: StoredRun): void {
  for (const { path, header, lostEnd } of files) {
    if (isAlive(header)) continue;
    try {
      if (lostEnd) appendFileSync(path, lostEnd);
      fetchState(stateFileIn(folder, header.id));
    } catch {
      // As on a full disk. A reader still finds the end in the state.
    }
  }
}
