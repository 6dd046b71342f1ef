// Where `tensorglass run` records when it is given no --out.
import { mkdirSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../base/errors.js";
import { makeFolder } from "../../base/folders.js";
import { complain } from "../output.js";

/** Making the folder is the claim, so that of two jobs that start in one second only one gets it. */
function claim(name: string): string {
  const folder = join("runs", name);
  makeFolder("runs");
  try {
    mkdirSync(folder);
    return folder;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    return mkdtempSync(`${folder}-`);
  }
}

function temporaryFolder(name: string): string | false {
  try {
    return mkdtempSync(join(tmpdir(), `tensorglass-${name}-`));
  } catch {
    return false;
  }
}

/** False where no folder can be written, and the job is to run unrecorded. */
export function defaultFolder(): string | false {
  const now = new Date();
  const local = new Date(now.getTime() - 60_000 * now.getTimezoneOffset());
  const name = local.toISOString().slice(0, 19).replaceAll(":", "");
  try {
    return claim(name);
  } catch (error) {
    const other = temporaryFolder(name);
    const outcome = other ? `The run is recorded in ${other}.` : `Nor can ${tmpdir()}, so the job runs unrecorded.`;
    complain(`runs/ cannot be written here (${messageOf(error)}). ${outcome} --out chooses a folder.`);
    return other;
  }
}
