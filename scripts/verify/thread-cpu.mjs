import { readdirSync, readFileSync } from "node:fs";

/** CPU seconds so far of the threads of `pid` whose names start with `prefix`. */
export function threadCpuSeconds(prefix, pid = "self") {
  const read = (thread, file) => readFileSync(`/proc/${pid}/task/${thread}/${file}`, "utf8");
  return readdirSync(`/proc/${pid}/task`)
    .filter((thread) => read(thread, "comm").startsWith(prefix))
    .reduce((sum, thread) => sum + Number.parseInt(read(thread, "schedstat"), 10) / 1e9, 0);
}
