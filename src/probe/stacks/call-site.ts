// Finds the user's own file and line on the stack, past the frames of libraries.

import { nowMs } from "../../base/clock.js";
import { originOf } from "../../base/sources/file-origins.js";
import { siteOf } from "../../base/sources/frame-sites.js";
import { captureFrames } from "../../base/sources/frames.js";
import { ownRoot } from "../../base/sources/own-root.js";
import type { Site } from "../../base/sources/site.js";
import { sourceOfPrinted } from "../../base/sources/source-maps.js";

// The user's frame is some 25 deep under a layer of a model.
const STACK_DEPTH = 80;
const ALLOWANCE_MS = 50;
const STACK_LINE = /^ {4}at (?:async )?(?:.*? \()?((?:\/|file:|\[eval).*):(\d+):(\d+)\)?$/gm;

export interface Call {
  site: Site;
  /** The function of a library that was called there. */
  callee: string | null;
  /** The line is the user's, and on the synchronous stack. */
  isDirect: boolean;
}

/** At the innermost frame outside node_modules; failing that, at the innermost of any library but tfjs. */
export function captureCall(): Call | null {
  const own = ownRoot();
  // Where our own frames cannot be told from the user's, any line would be a guess.
  if (!own) return null;
  let inLibrary: Call | null = null;
  let called: NodeJS.CallSite | undefined;
  const callAt = (frame: NodeJS.CallSite, name: string, isDirect: boolean): Call => {
    const callee = called ? (called.getFunctionName()?.replace(/^.*\./, "") ?? "(anonymous)") : null;
    return { site: siteOf(frame, name), callee, isDirect };
  };
  for (const frame of captureFrames(STACK_DEPTH)) {
    const name = frame.getFileName();
    if (!name) continue;
    let origin = originOf(name, own);
    // A bundle is the user's file, but its source map may lead into a library.
    if (origin === "user") origin = originOf(siteOf(frame, name).file, own);
    if (origin === "user") return callAt(frame, name, !frame.isAsync());
    if (origin === "library") inLibrary ??= callAt(frame, name, false);
    if (origin === "library" || origin === "framework") called = frame;
  }
  return inLibrary;
}

export const captureSite = (): Site | null => captureCall()?.site ?? null;

/** The user's innermost line in the text of an error's stack. */
export function siteInStack(stack: string): Site | null {
  const own = ownRoot();
  for (const [, name = "", line, column] of own ? stack.matchAll(STACK_LINE) : []) {
    if (originOf(name, own as string) !== "user") continue;
    const site = sourceOfPrinted(name, Number(line), Number(column));
    if (originOf(site.file, own as string) === "user") return site;
  }
  return null;
}

/** A `capture` that takes only this share of the time, and saves up an allowance. Undefined while that is spent. */
export function rationed<T>(capture: () => T, timeShare: number): () => T | undefined {
  let spentUntil = -Infinity;
  return () => {
    const before = nowMs();
    const from = Math.max(spentUntil, before - ALLOWANCE_MS / timeShare);
    if (from > before) return undefined;
    const captured = capture();
    // The first stack through a bundle reads its source map, which is no reason to go without for minutes.
    spentUntil = from + Math.min(nowMs() - before, ALLOWANCE_MS / 10) / timeShare;
    return captured;
  };
}

export const rationedCapture = (timeShare: number) => rationed(captureSite, timeShare);
