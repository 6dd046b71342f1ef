// What the memory and CPU controllers of this process's cgroup say, in version 1 or 2.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";

function textOf(...parts: string[]): string {
  try {
    return readFileSync(join(...parts), "utf8");
  } catch {
    return "";
  }
}

/** Its own folder, then those above it. In a container only the last may exist. */
function foldersOf(root: string, controller = "memory"): string[] {
  const groups = textOf(root, "proc/self/cgroup");
  const older = new RegExp(`^\\d+:(?:\\w+,)*${controller}(?:,\\w+)*:(/.*)$`, "m").exec(groups)?.[1];
  const paths = [older ?? /^0::(\/.*)$/m.exec(groups)?.[1] ?? "/"];
  while (paths.at(-1) !== "/") paths.push(dirname(paths.at(-1) as string));
  return paths.map((path) => join(root, "sys/fs/cgroup", older ? controller : "", path));
}

/** The lowest on the way up, since Slurm and systemd set it on a parent. Infinity for none. */
export function cgroupLimitBytes(root = "/"): number {
  const limitOf = (folder: string) => Number(textOf(folder, "memory.max") || textOf(folder, "memory.limit_in_bytes"));
  return Math.min(...foldersOf(root).map((folder) => limitOf(folder) || Infinity));
}

/** How many of the cgroup's processes the kernel has killed for lack of memory. Null where it does not say. */
export function countMemoryKills(root = "/"): number | null {
  for (const folder of foldersOf(root)) {
    const found = /^oom_kill (\d+)$/m.exec(textOf(folder, "memory.events") || textOf(folder, "memory.oom_control"));
    if (found) return Number(found[1]);
  }
  return null;
}

/** The lowest quota of CPU time on the way up, in cores. Infinity for none. */
export function cgroupCores(root = "/"): number {
  const quotaOf = (folder: string) => {
    const older = () => ["quota", "period"].map((part) => textOf(folder, `cpu.cfs_${part}_us`)).join(" ");
    const [quota = 0, period = 0] = (textOf(folder, "cpu.max") || older()).split(" ").map(Number);
    return quota > 0 && period > 0 ? quota / period : Infinity;
  };
  return Math.min(...foldersOf(root, "cpu").map(quotaOf));
}
