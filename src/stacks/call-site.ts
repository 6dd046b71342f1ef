// Finds the user's own file and line on the stack, past the frames of libraries.
import { nowMs } from "../base/clock.js";
import { packageRoot } from "../base/package-files.js";
import { captureFrames } from "./frames.js";
import { originOf } from "./origins.js";
import { type Site, sourceOf, toPath } from "./source-maps.js";

export type { Site };

// The user's frame is some 25 deep under a layer of a model.
const STACK_DEPTH = 80;
const ALLOWANCE_MS = 50;

const sitesByPosition = new Map<string, Site>();
const sitesByLine = new Map<string, Site>();

let root: string | null | undefined;

function findOwnRoot(): string | null {
  const [ownFrame] = captureFrames(1);
  const name = ownFrame?.getFileName();
  if (packageRoot() !== null || !ownFrame || !name) return packageRoot();
  const { file } = siteOf(ownFrame, name);
  return file === toPath(name) ? null : (/^(.*)[\\/](dist|src)[\\/]/.exec(file)?.[1] ?? null);
}

/** The folder of this package's sources. In a bundle only a source map tells it; null where there is none. */
export function ownRoot(): string | null {
  if (root === undefined) root = findOwnRoot();
  return root;
}

/** Gives one object for each line, so that sites can be counted by identity. */
function siteOf(frame: NodeJS.CallSite, name: string): Site {
  const [line, column] = [frame.getLineNumber() ?? 0, frame.getColumnNumber() ?? 0];
  const position = `${name}:${line}:${column}`;
  const known = sitesByPosition.get(position);
  if (known) return known;
  const found = sourceOf(name, line, column, frame);
  const site = sitesByLine.get(formatSite(found)) ?? found;
  sitesByLine.set(formatSite(site), site);
  sitesByPosition.set(position, site);
  return site;
}

/** The innermost frame outside node_modules; failing that, the innermost of any library but tfjs. */
export function captureSite(): Site | null {
  const own = ownRoot();
  // Where our own frames cannot be told from the user's, any line would be a guess.
  if (!own) return null;
  let library: NodeJS.CallSite | undefined;
  for (const frame of captureFrames(STACK_DEPTH)) {
    const name = frame.getFileName();
    if (!name) continue;
    let origin = originOf(name, own);
    // A bundle is the user's file, but its source map may lead into a library.
    if (origin === "user") origin = originOf(siteOf(frame, name).file, own);
    if (origin === "user") return siteOf(frame, name);
    if (origin === "library") library ??= frame;
  }
  return library ? siteOf(library, library.getFileName() as string) : null;
}

/** A `captureSite` that takes only this share of the time, and saves up an allowance. Undefined while that is spent. */
export function rationedCapture(timeShare: number): () => Site | null | undefined {
  let spentUntil = -Infinity;
  return () => {
    const before = nowMs();
    const from = Math.max(spentUntil, before - ALLOWANCE_MS / timeShare);
    if (from > before) return undefined;
    const site = captureSite();
    // The first stack through a bundle reads its source map, which is no reason to go without for minutes.
    spentUntil = from + Math.min(nowMs() - before, ALLOWANCE_MS / 10) / timeShare;
    return site;
  };
}

export const formatSite = ({ file, line }: Site) => `${file}:${line}`;

/** With the file's name only. */
export const formatShortSite = ({ file, line }: Site) => `${file.split(/[\\/]/).at(-1)}:${line}`;
