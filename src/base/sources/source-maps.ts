// Leads from a position in the code that ran to the line in its source.
import { readFileSync } from "node:fs";
import type { SourceMap } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { Site } from "./site.js";

const mapsOnDisk = new Map<string, { map: SourceMap; url: URL } | null>();

const modules = () => process.getBuiltinModule("node:module");

let mainError: ErrorConstructor | undefined;
const errorOfMainContext = (): ErrorConstructor =>
  (mainError ??= process.getBuiltinModule("node:vm").runInThisContext("Error"));

export function toPath(name: string): string {
  try {
    return name.startsWith("file:") ? fileURLToPath(name) : name;
  } catch {
    return name; // a script may call itself anything
  }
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
    return { map: new (modules().SourceMap)(payload), url: folder };
  } catch {
    return null;
  }
}

function throughSourceMap(name: string, line: number, column: number): Site | null {
  const file = toPath(name);
  const known = modules().findSourceMap(name);
  if (!known && !mapsOnDisk.has(file)) mapsOnDisk.set(file, readSourceMap(file));
  const found = known ? { map: known, url: pathToFileURL(file) } : mapsOnDisk.get(file);
  const entry = found?.map.findEntry(line - 1, column - 1);
  if (!found || !entry || !("originalSource" in entry) || !entry.originalSource) return null;
  return { file: toPath(new URL(entry.originalSource, found.url).href), line: entry.originalLine + 1 };
}

/** Test runners and TypeScript loaders keep their maps in memory, and apply them when a stack is printed. */
function throughStackFormatter(frame: NodeJS.CallSite, raw: Site): Site | null {
  // For a test in a context of its own, Node falls back on the main context's formatter.
  const format = Error.prepareStackTrace ?? errorOfMainContext().prepareStackTrace;
  const text = String(format?.call(Error, new Error(), [frame]));
  const [, file, line] = /^\s+at (?:async )?(?:.*? \()?(.+?):(\d+):\d+\)?$/m.exec(text) ?? [];
  return file && (toPath(file) !== raw.file || Number(line) !== raw.line)
    ? { file: toPath(file), line: Number(line) }
    : null;
}

/** Lines and columns count from 1. With no map, or a broken one, it is the line of the file that ran. */
export function sourceOf(name: string, line: number, column: number, frame?: NodeJS.CallSite): Site {
  const raw = { file: toPath(name), line };
  try {
    return (frame && throughStackFormatter(frame, raw)) ?? throughSourceMap(name, line, column) ?? raw;
  } catch {
    return raw;
  }
}

/** What a stack formatter may ask of a frame, for a position that is on no stack now. */
function callSiteAt(file: string, line: number, column: number): NodeJS.CallSite {
  const answers = { getFileName: file, getScriptNameOrSourceURL: file, getLineNumber: line, getColumnNumber: column };
  const others = "getFunctionName getMethodName getTypeName isNative isEval isConstructor isToplevel isAsync".split(
    " ",
  );
  const methods = Object.fromEntries([
    ...others.map((name) => [name, () => null]),
    ...Object.entries(answers).map(([name, answer]) => [name, () => answer]),
  ]);
  return Object.create({ ...methods, toString: () => `${file}:${line}:${column}` });
}

/** For a position that was sampled earlier. */
export const sourceAt = (name: string, line: number, column: number) =>
  sourceOf(name, line, column, callSiteAt(name, line, column));

/** For a place in the text of a stack, which Node may have mapped already. Under tsx it then keeps the name of the code that ran. */
export function sourceOfPrinted(name: string, line: number, column: number): Site {
  const isMapped = process.sourceMapsEnabled && modules().findSourceMap(name);
  return isMapped ? { file: toPath(name), line } : sourceOf(name, line, column);
}
