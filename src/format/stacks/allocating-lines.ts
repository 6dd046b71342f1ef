// V8's heap profiler names a function and what it called, but no line. This picks the line from the function's source.
import { readFileSync } from "node:fs";
import type { Site } from "../../base/sources/site.js";

/** The live objects that one stack has made. */
export interface Survivors {
  /** The user's innermost function, at its first line. */
  name: string;
  site: Site;
  /** The function is a whole script. */
  isScript: boolean;
  /** The frames beneath it, outermost first. */
  callees: string[];
  bytes: number;
}

const MAX_LINES = 3;
const TEXT_AND_COMMENTS = /\/\/.*|\/\*[\s\S]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\[\s\S]|[^`\\])*`/g;
const KEEPS = /\.(push|unshift|set)\(|\]\s*=[^=>]/;
const MAKES = /\bnew (?!Promise\b|Error\b)|\bArray\b|\.(push|unshift|set)\((.*, *)?[[{]/;

/** The lines from `first` until its brackets have closed, without texts and comments. */
function bodyOf(source: string, first: number, isScript: boolean): string[] {
  const lines = source.replace(TEXT_AND_COMMENTS, (text) => text.replace(/[^\n]/g, " ")).split("\n");
  if (isScript) return lines;
  const rest = lines.slice(first - 1);
  let depth = 0;
  const last = rest.findIndex((line, index) => {
    depth += line.replace(/[^([{]/g, "").length - line.replace(/[^)\]}]/g, "").length;
    return depth <= 0 && !/=>\s*$/.test(line) && !/^\s*\{/.test(rest[index + 1] ?? "");
  });
  return last < 0 ? rest : rest.slice(0, last + 1);
}

/**
 * The few lines that can have made them. Empty where there are more, or the source cannot be read; and where there is none,
 * since V8 then has inlined the function that did. `otherCall` is how the user may also have asked for them.
 */
export function allocatingLines({ site, isScript, callees }: Survivors, otherCall?: RegExp): number[] {
  let body: string[];
  try {
    body = bodyOf(readFileSync(site.file, "utf8"), site.line, isScript);
  } catch {
    return [];
  }
  const first = isScript ? 1 : site.line;
  // tfjs renames its ops, so the user may have written the name of any frame beneath.
  const calls = callees.map((name) => new RegExp(`\\b${name.replace(/^.*\.|_$|\W/g, "")}\\s*(<.*>)?\\(`));
  const call = [...calls, otherCall].find((pattern) => pattern && body.some((line) => pattern.test(line)));
  if (!call && callees.length > 0) return [];
  const scores = body.map((line) => (call && !call.test(line) ? 0 : Number(Boolean(call)) + scoreOf(line)));
  const best = scores.reduce((a, b) => Math.max(a, b), 0);
  const lines = scores.flatMap((score, index) => (score === best && best > 0 ? first + index : []));
  return lines.length <= MAX_LINES ? lines : [];
}

const scoreOf = (line: string) => Number(KEEPS.test(line)) + Number(MAKES.test(line));
