// The commit that is checked out. It is read from git's files, since a profiler must not start programs inside a job.
import { readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

function textOf(file: string): string | null {
  try {
    return readFileSync(file, "utf8").trim();
  } catch {
    return null;
  }
}

/** Null outside a repository, and before its first commit. */
export function gitCommitOf(folder: string): string | null {
  // In a worktree or a submodule, .git is a file that names the folder.
  const own = resolve(folder, textOf(join(folder, ".git"))?.replace(/^gitdir: /, "") ?? ".git");
  const head = textOf(join(own, "HEAD"));
  if (head === null) return dirname(folder) === folder ? null : gitCommitOf(dirname(folder));
  const branch = /^ref: (.+)/.exec(head)?.[1];
  const common = resolve(own, textOf(join(own, "commondir")) ?? "");
  const packed = () => textOf(join(common, "packed-refs"))?.split("\n");
  const line = branch ? (textOf(join(common, branch)) ?? packed()?.find((each) => each.endsWith(` ${branch}`))) : head;
  return /^[\da-f]{40,64}\b/.exec(line ?? "")?.[0] ?? null;
}
