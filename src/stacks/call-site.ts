// Finds the user's own file and line on the stack, past the frames of libraries.
import { readFileSync } from "node:fs";
import { findSourceMap, SourceMap } from "node:module";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { packageRoot } from "../base/package-files.js";
import { captureFrames } from "./frames.js";

export interface Site {
  file: string;
  line: number;
}

// The user's frame is some 25 deep under a layer of a model.
const STACK_DEPTH = 80;

// tfjs's source maps name its files as they lie in its own repository.
const TFJS_FILE = /[\\/](@tensorflow|tfjs-(core|layers|converter|data|backend-\w+)[\\/]src)[\\/]/;

type Origin = "user" | "library" | "skipped";

const origins = new Map<string, Origin>();
const sitesByPosition = new Map<string, Site>();
const sitesByLine = new Map<string, Site>();
const mapsOnDisk = new Map<string, { map: SourceMap; url: URL } | null>();

const toPath = (name: string) => (name.startsWith("file:") ? fileURLToPath(name) : name);

/** The folder of this package's sources. In a bundle only a source map tells it; null where there is none. */
let ownRoot: string | null | undefined;

function findOwnRoot(ownFrame: NodeJS.CallSite): string | null {
  const root = packageRoot();
  const name = ownFrame.getFileName();
  if (root !== null || !name) return root;
  const { file } = siteOf(ownFrame, name);
  return file === toPath(name) ? null : (/^(.*)[\\/](dist|src)[\\/]/.exec(file)?.[1] ?? null);
}

function originOf(name: string): Origin {
  let origin = origins.get(name);
  if (!origin) {
    const file = toPath(name);
    const own = ["dist/", "src/"].some((folder) => file.startsWith(join(ownRoot as string, folder)));
    if (own || file.startsWith("node:") || TFJS_FILE.test(file)) origin = "skipped";
    else origin = /[\\/]node_modules[\\/]/.test(file) ? "library" : "user";
    origins.set(name, origin);
  }
  return origin;
}

/** Node reads source maps only under --enable-source-maps. */
function readSourceMap(file: string): { map: SourceMap; url: URL } | null {
  try {
    const base = pathToFileURL(file);
    const link = [...readFileSync(file, "utf8").matchAll(/^\/\/[#@] sourceMappingURL=(\S+)/gm)].at(-1)?.[1];
    if (!link) return null;
    const inline = link.startsWith("data:");
    const url = inline ? base : new URL(link, base);
    const payload = JSON.parse(String(inline ? Buffer.from(link.split(",")[1] ?? "", "base64") : readFileSync(url)));
    const folder = payload.sourceRoot ? new URL(payload.sourceRoot.replace(/\/?$/, "/"), url) : url;
    return { map: new SourceMap(payload), url: folder };
  } catch {
    return null;
  }
}

function throughSourceMap(name: string, line: number, column: number): Site | null {
  const file = toPath(name);
  const known = findSourceMap(name);
  if (!known && !mapsOnDisk.has(file)) mapsOnDisk.set(file, readSourceMap(file));
  const found = known ? { map: known, url: pathToFileURL(file) } : mapsOnDisk.get(file);
  const entry = found?.map.findEntry(line - 1, column - 1);
  if (!found || !entry || !("originalSource" in entry) || !entry.originalSource) return null;
  return { file: toPath(new URL(entry.originalSource, found.url).href), line: entry.originalLine + 1 };
}

/** Test runners and TypeScript loaders keep their maps in memory, and apply them when a stack is printed. */
function throughStackFormatter(frame: NodeJS.CallSite, raw: Site): Site | null {
  const text = String(Error.prepareStackTrace?.(new Error(), [frame]));
  const [, file, line] = /^\s+at (?:async )?(?:.*? \()?(.+?):(\d+):\d+\)?$/m.exec(text) ?? [];
  return file && (toPath(file) !== raw.file || Number(line) !== raw.line)
    ? { file: toPath(file), line: Number(line) }
    : null;
}

/** Gives one object for each line, so that sites can be counted by identity. */
function siteOf(frame: NodeJS.CallSite, name: string): Site {
  const [line, column] = [frame.getLineNumber() ?? 0, frame.getColumnNumber() ?? 0];
  const position = `${name}:${line}:${column}`;
  const known = sitesByPosition.get(position);
  if (known) return known;
  let site: Site = { file: toPath(name), line };
  try {
    site = throughStackFormatter(frame, site) ?? throughSourceMap(name, line, column) ?? site;
  } catch {
    // A broken map leaves the line of the file that ran.
  }
  const key = `${site.file}:${site.line}`;
  site = sitesByLine.get(key) ?? site;
  sitesByLine.set(key, site);
  sitesByPosition.set(position, site);
  return site;
}

/** The innermost frame outside node_modules; failing that, the innermost of any library but tfjs. */
export function captureSite(): Site | null {
  const frames = captureFrames(STACK_DEPTH);
  if (ownRoot === undefined && frames[0]) ownRoot = findOwnRoot(frames[0]);
  // Where our own frames cannot be told from the user's, any line would be a guess.
  if (!ownRoot) return null;
  let library: NodeJS.CallSite | undefined;
  for (const frame of frames) {
    const name = frame.getFileName();
    let origin = name ? originOf(name) : "skipped";
    // A bundle is the user's file, but its source map may lead into a library.
    if (origin === "user") origin = originOf(siteOf(frame, name as string).file);
    if (origin === "user") return siteOf(frame, name as string);
    if (origin === "library") library ??= frame;
  }
  return library ? siteOf(library, library.getFileName() as string) : null;
}

export const formatSite = ({ file, line }: Site) => `${file}:${line}`;
