// Turns V8's profiles into stacks of the user's sources, with no more of a library's frames than help a reader.
import type { Profiler, Runtime } from "node:inspector";
import { outlineOf } from "./function-extent.js";
import { originOf } from "./origins.js";
import type { Site } from "./site.js";
import { sourceOf, toPath } from "./source-maps.js";
import { type Frame, type FrameKind, OWN_WORK, type Stack, StackTree } from "./stack-tree.js";

/** The samples in which a stack that ends in a function of the user's was on one line. */
export interface LineSamples {
  stack: Stack;
  /** As V8 gives it, before any source map. */
  number: number;
  /** In the function's source. Null where it has no such line. */
  line: number | null;
  samples: number;
}

export interface Samples {
  /** Each sample stands for the time since the one before. Times are seconds on the monotonic clock. */
  start: number;
  times: number[];
  stacks: Stack[];
  /** Callers come before their callees. */
  byLine: LineSamples[];
}

const STATES: Record<string, FrameKind> = { "(idle)": "idle", "(garbage collector)": "gc", "(program)": "other" };
// What transpilers and tfjs put around nearly every call.
const NOISE =
  /^(|step|next|fulfilled|__awaiter|__generator|f2|kernelFunc|forwardFunc|(\w+\.)?(tidy|scopedRun|runKernel\w*))$/;
const FRAMEWORK_FUNCTION = /(^|\.)(runKernelFunc|scopedRun)$/;
// V8 shows no frame for Atomics.wait, in which the workers of piscina and tinypool wait for a task.
const WAITS_FOR_TASK = "atomicsWaitLoop";
const MAX_LIBRARY_DEPTH = 8;
const LAST_COLUMN = 2 ** 30;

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

export function sourceAt(url: string, line: number, column: number): Site {
  const site = sourceOf(url, line, column, callSiteAt(url, line, column));
  const file = toPath(url);
  // A profile has a URL for every file, and Babel's formatter knows a CommonJS one by its path.
  const isUnmapped = site.file === file && site.line === line && file !== url;
  return isUnmapped ? sourceOf(url, line, column, callSiteAt(file, line, column)) : site;
}

/** V8 gives a file's top level as a function with no name at its first character. */
export const isWholeScript = ({ functionName, lineNumber, columnNumber }: Runtime.CallFrame) =>
  !functionName && lineNumber === 0 && columnNumber === 0;

/** Whether a function of another file that `caller` calls runs on this line number. */
function isLineOfCallee(line: number, caller: Runtime.CallFrame, callees: Profiler.ProfileNode[]): boolean {
  return callees.some(
    ({ callFrame: { url, lineNumber }, positionTicks = [] }) =>
      url && url !== caller.url && line > lineNumber && positionTicks.some((each) => each.line >= line),
  );
}

export class ProfileReader {
  readonly tree = new StackTree();
  /** Files of the user's that have tfjs in them, and no source map to tell the two apart. They count as tfjs. */
  readonly bundles = new Set<string>();
  /** Null for a frame of this package. */
  readonly #frames = new Map<string, Frame | null>();
  readonly #ownWork = this.tree.frame({ name: OWN_WORK, file: "", line: 0, kind: "other" });
  readonly #nativeCall = this.tree.frame({ name: "(native call)", file: "", line: 0, kind: "native" });

  constructor(private readonly ownRoot: string) {}

  read({ nodes, samples = [], timeDeltas = [], startTime }: Profiler.Profile): Samples {
    for (const { callFrame } of nodes) if (FRAMEWORK_FUNCTION.test(callFrame.functionName)) this.#noteBundle(callFrame);
    const byId = new Map(nodes.map((node) => [node.id, node]));
    const stacks = new Map<number, Stack>();
    const byLine: LineSamples[] = [];
    const pending = (nodes[0]?.children ?? []).map((id) => ({ id, outer: this.tree.root, libraryDepth: 0 }));
    for (let next = pending.pop(); next; next = pending.pop()) {
      const { callFrame, children = [], positionTicks = [] } = byId.get(next.id) as Profiler.ProfileNode;
      const frame = this.#calledFrom(next.outer, this.#frameOf(callFrame));
      const isKept = frame !== null && this.#isKept(frame, next.outer, next.libraryDepth);
      const outer = isKept ? this.tree.push(next.outer, frame) : next.outer;
      const libraryDepth = frame?.kind === "user" ? 0 : next.libraryDepth + Number(isKept);
      stacks.set(next.id, frame ? outer : this.tree.push(outer, this.#ownWork));
      for (const id of children) pending.push({ id, outer, libraryDepth });
      if (frame?.kind !== "user") continue;
      const callees = children.map((id) => byId.get(id) as Profiler.ProfileNode);
      for (const { line: number, ticks } of positionTicks)
        byLine.push({ stack: outer, number, line: this.#lineOf(frame, callFrame, number, callees), samples: ticks });
    }
    const times: number[] = [];
    for (const delta of timeDeltas) times.push((times.at(-1) ?? startTime / 1e6) + delta / 1e6);
    return {
      start: startTime / 1e6,
      times,
      stacks: samples.map((id) => stacks.get(id) ?? this.tree.push(this.tree.root, this.tree.unknown)),
      byLine,
    };
  }

  /** This package's own frames are given as unknown. */
  framesOf(stack: Runtime.CallFrame[]): Frame[] {
    return stack.map((callFrame) => this.#frameOf(callFrame) ?? this.tree.unknown);
  }

  /** The functions of all addons share one entry, so V8 gives each of them the name of any one. */
  #calledFrom(outer: Stack, frame: Frame | null): Frame | null {
    const mayBeAddons = frame?.kind === "native" && outer.frame.kind !== "node" && /^\w+$/.test(frame.name);
    return mayBeAddons ? this.#nativeCall : frame;
  }

  #noteBundle(callFrame: Runtime.CallFrame): void {
    const frame = this.#frameOf(callFrame);
    if (frame?.kind !== "user") return;
    this.bundles.add(frame.file);
    this.#frames.clear();
  }

  #isKept(frame: Frame, outer: Stack, libraryDepth: number): boolean {
    if (frame === outer.frame) return false; // recursion
    if (frame.kind === "user" || frame.kind !== outer.frame.kind) return true;
    return libraryDepth < MAX_LIBRARY_DEPTH && frame.name !== "(anonymous)" && !NOISE.test(frame.name);
  }

  /** Null for a line of a function that was inlined, where that can be told from its number. */
  #lineOf(frame: Frame, callFrame: Runtime.CallFrame, line: number, callees: Profiler.ProfileNode[]): number | null {
    const { url, lineNumber } = callFrame;
    // V8 gives no column for a running line, so on a line of minified code the function's own position must do.
    if (line === lineNumber + 1) return frame.line;
    const isScript = isWholeScript(callFrame);
    if (line <= lineNumber || (isScript && isLineOfCallee(line, callFrame, callees))) return null;
    const source = sourceAt(url, line, LAST_COLUMN);
    if (source.file !== frame.file) return frame.line;
    const outline = outlineOf(frame.file);
    const last = (isScript ? outline?.lineCount : outline?.lastLineOf(frame.line)) ?? Infinity;
    return source.line >= frame.line && source.line <= last ? source.line : null;
  }

  #frameOf(callFrame: Runtime.CallFrame): Frame | null {
    const { scriptId, lineNumber, columnNumber, functionName } = callFrame;
    const key = `${scriptId} ${lineNumber} ${columnNumber} ${functionName}`;
    let frame = this.#frames.get(key);
    if (frame === undefined) {
      frame = this.#resolve(callFrame);
      // A job that evaluates code makes new scripts without end.
      if (this.#frames.size >= 100_000) this.#frames.clear();
      this.#frames.set(key, frame);
    }
    return frame;
  }

  #resolve({ url, lineNumber, columnNumber, functionName }: Runtime.CallFrame): Frame | null {
    const name = functionName.slice(0, 200) || "(anonymous)";
    if (!url) return this.tree.frame({ name, file: "", line: 0, kind: STATES[name] ?? "native" });
    const position = [url, Math.max(1, lineNumber + 1), Math.max(1, columnNumber + 1)] as const;
    const isUsers = originOf(url, this.ownRoot) === "user";
    // A bundle is the user's file, but its source map may lead into a library.
    const { file, line } = isUsers ? sourceAt(...position) : { file: url, line: lineNumber + 1 };
    const kind = this.bundles.has(file) ? "framework" : originOf(file, this.ownRoot);
    if (kind === "own") return null;
    const isWaiting = kind === "library" && name === WAITS_FOR_TASK;
    const short = kind === "user" ? file.slice(0, 1000) : file.replace(/^.*[\\/]node_modules[\\/]/, "");
    return this.tree.frame({ name, file: short, line: Math.max(1, line), kind: isWaiting ? "idle" : kind });
  }
}
