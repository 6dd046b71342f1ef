// Turns the addon's stacks into stacks of the user's sources, with no more of a library's frames than help a reader.
import { groupBy } from "../../base/group-by.js";
import { MARKS, type RawSite, type SiteSource } from "../../format/stacks/raw-stacks.js";
import { type Frame, type FrameFields, type Stack, StackTree, UNPLACED } from "../../format/stacks/stack-tree.js";

// What transpilers and tfjs put around nearly every call.
const NOISE =
  /^(\(anonymous\)|step|next|fulfilled|__awaiter|__generator|f2|forwardFunc|(\w+\.)?(tidy|scopedRun|runKernel\w*))$/;
const FRAMEWORK_FUNCTION = /(^|\.)(runKernelFunc|scopedRun)$/;
// V8 shows no frame for Atomics.wait, in which the workers of piscina and tinypool wait for a task.
const WAITS_FOR_TASK = "atomicsWaitLoop";
// Of a library's frames in a row, the outer ones tell what it was asked for, and the inner ones name the op.
const [OUTER_FRAMES, INNER_FRAMES] = [8, 24];

/** A function of the user's on a stack, the line that it was at, and the next of the user's functions beneath it. */
export interface UsersLine {
  frame: Frame;
  line: number;
  callee: Frame | null;
}

export interface SourceStack {
  stack: Stack;
  lines: UsersLine[];
}

/** `frame` is null for a function of this package. */
interface Step {
  frame: Frame | null;
  line: number;
}

/** Of frames of which none is the user's. */
function tellingFrames(frames: Frame[]): Frame[] {
  const kept = frames.filter(({ kind, name }, at) => kind !== frames[at - 1]?.kind || !NOISE.test(name));
  return kept.filter((_, at) => at < OUTER_FRAMES || at >= kept.length - INNER_FRAMES);
}

/**
 * A library's JavaScript goes on after its native call, so a late stack that ends in one is right. In the user's code,
 * and in what only calls that back, the function that made the call may have returned.
 */
function isRightThoughLate(steps: Step[]): boolean {
  const beneathUsers = steps.slice(steps.findLastIndex(({ frame }) => frame?.kind === "user") + 1);
  if (beneathUsers.some(({ frame }) => frame && frame.kind !== "node")) return true;
  return beneathUsers.length > 0 && beneathUsers.length < steps.length && beneathUsers.every(({ frame }) => frame);
}

export class SourceStacks {
  /** Files of the user's that have tfjs in them, and no source map to tell the two apart. They count as tfjs. */
  readonly bundles = new Set<string>();
  readonly #tree = new StackTree();
  /** By the id of a site or a mark. */
  readonly #steps = new Map<number, Step>();
  readonly #known = new Map<Stack, SourceStack>();

  constructor(sites: RawSite[], sourceOf: (site: RawSite) => SiteSource) {
    for (const mark of Object.values(MARKS)) this.#steps.set(mark.id, { frame: this.#tree.frame(mark), line: 0 });
    const all = sites.map((site) => ({ ...sourceOf(site), site }));
    for (const { kind, file, site } of all)
      if (kind === "user" && FRAMEWORK_FUNCTION.test(site.name)) this.bundles.add(file);
    for (const sources of groupBy(all, ({ site }) => site.of ?? site.id)) {
      const [first] = sources as [(typeof sources)[number]];
      const lines = sources.map(({ file, line }) => (file === first.file ? line : first.line));
      const lowest = lines.reduce((a, b) => Math.min(a, b));
      const frame = this.#frameOf(first.site.name, { ...first, line: lowest });
      for (const [at, { site }] of sources.entries()) this.#steps.set(site.id, { frame, line: lines[at] as number });
    }
  }

  of(raw: Stack): SourceStack {
    let known = this.#known.get(raw);
    if (!known) {
      known = this.#read(raw);
      this.#known.set(raw, known);
    }
    return known;
  }

  #stepOf = ({ id }: Frame) => this.#steps.get(id) ?? (this.#steps.get(MARKS.unknown.id) as Step);

  #frameOf(name: string, { file, line, kind }: SiteSource): Frame | null {
    if (kind === "own") return null;
    const fields: FrameFields = { name: name || "(anonymous)", file, line, kind };
    if (this.bundles.has(file)) fields.kind = "framework";
    else if (kind === "library" && name === WAITS_FOR_TASK) fields.kind = "idle";
    if (kind !== "user") fields.file = file.replace(/^.*[\\/]node_modules[\\/]/, "");
    return this.#tree.frame(fields);
  }

  #read(raw: Stack): SourceStack {
    const tree = this.#tree;
    const isLate = raw.frame === MARKS.late;
    const steps = (isLate ? (raw.parent as Stack) : raw).frames.map(this.#stepOf);
    if (isLate && !isRightThoughLate(steps)) return { stack: tree.push(tree.root, tree.frame(UNPLACED)), lines: [] };
    const last = steps.at(-1)?.frame;
    if (isLate && last?.kind !== "idle") steps.push(this.#stepOf(MARKS.nativeCall));
    else if (last === null) steps.push(this.#stepOf(MARKS.ownWork));

    let stack = tree.root;
    const [lines, others] = [[] as UsersLine[], [] as Frame[]];
    const push = (frames: Frame[]) => {
      for (const frame of frames) if (frame !== stack.frame || !stack.parent) stack = tree.push(stack, frame);
    };
    for (const { frame, line } of steps) {
      if (frame && frame.kind !== "user") others.push(frame);
      if (frame?.kind !== "user") continue;
      push([...tellingFrames(others.splice(0)), frame]);
      const caller = lines.at(-1);
      if (caller) caller.callee = frame;
      lines.push({ frame, line, callee: null });
    }
    push(tellingFrames(others));
    return { stack, lines: last === null && !isLate ? [] : lines };
  }
}
