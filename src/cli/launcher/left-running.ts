// The processes of a job that outlive its command, as a daemon does.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { basename } from "node:path";
import { statOf, unlessGone } from "../../base/process-stat.js";
import { RUN_DIR_VARIABLE } from "../../format/format.js";
import type { FieldsOf } from "../../format/records.js";

const MAX_PROCESSES = 64;

/** A pm2 that was running already starts an app as its own child, and hands it the command's variables. */
function isAppOfPm2(pid: number, folder: string): boolean {
  const variables = readFileSync(`/proc/${pid}/environ`, "utf8");
  const forms = [`${RUN_DIR_VARIABLE}=${folder}\0`, `"${RUN_DIR_VARIABLE}":${JSON.stringify(folder)}`];
  return variables.includes("pm_exec_path") && forms.some((form) => variables.includes(form));
}

/** The watcher adopts the job's orphans, so they are its children. */
export function leftRunning(folder: string): FieldsOf<"leftRunning">["processes"] {
  const own = unlessGone(() => statOf(process.pid));
  if (!own) return [];
  const describe = (pid: number) => {
    const { parent, isExiting, startTicks } = statOf(pid);
    const isLeft = !isExiting && (parent === process.pid || (startTicks > own.startTicks && isAppOfPm2(pid, folder)));
    return isLeft ? { pid, program: basename(readlinkSync(`/proc/${pid}/exe`)) } : null;
  };
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((name) => unlessGone(() => describe(Number(name))) ?? [])
    .slice(0, MAX_PROCESSES);
}
