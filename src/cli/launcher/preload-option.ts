// How the preload gets into NODE_OPTIONS. Node does not start when it cannot read a file named there.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, isAbsolute, join } from "node:path";
import { packagePath } from "../../base/package-files.js";
import { complain } from "../output.js";

/** Root's home is closed to the user that a job may change to. */
function cacheFolder(): string {
  const { XDG_CACHE_HOME = "" } = process.env;
  if (isAbsolute(XDG_CACHE_HOME)) return XDG_CACHE_HOME;
  return process.getuid?.() === 0 ? "/var/cache" : join(homedir(), ".cache");
}

/**
 * A copy that outlives `npm ci` or a deployment in mid-run. It is not in the run's folder, which a job may clear, nor in
 * /tmp, which is swept and which the other hosts of a cluster do not see.
 */
function lastingPreload(): string {
  const original = packagePath("dist/preload.cjs");
  try {
    const library = JSON.stringify(packagePath("dist/probe.cjs"));
    const source = readFileSync(original, "utf8").replace('"./probe.cjs"', () => library);
    const folder = join(cacheFolder(), "tensorglass");
    const file = join(folder, `preload-${createHash("sha256").update(source).digest("hex").slice(0, 16)}.cjs`);
    const aside = `${file}.${crypto.randomUUID()}`;
    if (existsSync(file)) return file;
    mkdirSync(folder, { recursive: true });
    try {
      writeFileSync(aside, source);
      renameSync(aside, file);
    } finally {
      rmSync(aside, { force: true });
    }
    return file;
  } catch {
    return original;
  }
}

/** The scripts of package.json that a command such as `npm run train` names. */
function packageScripts([program = "", ...words]: string[]): string[] {
  if (!/^(p?npm|yarn)$/.test(basename(program))) return [];
  try {
    const { scripts } = JSON.parse(readFileSync("package.json", "utf8"));
    return words.filter((word) => Object.hasOwn(scripts, word)).map((word) => scripts[word]);
  } catch {
    return [];
  }
}

/** Node 20 holds a preload to the permissions too, and dies before the first line of it. */
function forbidsReading(command: string[], nodeOptions: string): boolean {
  const words = ["node", nodeOptions, ...command, ...packageScripts(command)].join(" ").split(/[\s'"]+/);
  let amongNodesFlags = false;
  const restricts = words.some((word) => {
    if (!word.startsWith("-")) amongNodesFlags = /(^|\/)node(js)?$|^NODE_OPTIONS=/.test(word);
    return word.endsWith("--experimental-permission") || (amongNodesFlags && word.endsWith("--permission"));
  });
  return restricts && !words.includes("--allow-fs-read=*");
}

/** Null, after saying why, where a preload would stop the job. */
export function preloadOption(command: string[], nodeOptions: string): string | null {
  if (!forbidsReading(command, nodeOptions)) return `--require ${JSON.stringify(lastingPreload())}`;
  complain("Node is not profiled from inside, because its permission model forbids reading tensorglass's files.");
  return null;
}
