// The part of the budget that each sampled stack belongs to.
import { basename } from "node:path";
import { groupBy } from "../../base/group-by.js";
import { formatShortSite } from "../../base/sources/site.js";
import { isModelLoadName, isModelRunName } from "../../format/format.js";
import type { Frame, Stack } from "../../format/stacks/stack-tree.js";
import {
  busiestBy,
  framesBeneathUsers,
  isNamed,
  isOwnTime,
  isReading,
  isUsersOps,
  isUsersWork,
  lastNameOf,
  ownerOf,
  packageOf,
  secondsIn,
  type Timed,
} from "../checks/blame.js";
import { innermostUsers } from "../stacks/hotspots.js";
import type { StackTimes } from "../stacks/stack-times.js";

/** `tfjs` is its code outside any op that can be named. `tokens` is the work of a language model in other threads. `unknown` was not sampled, or could not be told. */
export type PartKind =
  | "function"
  | "op"
  | "tfjs"
  | "read"
  | "model"
  | "tokens"
  | "library"
  | "node"
  | "gpu"
  | "elsewhere"
  | "gc"
  | "idle"
  | "own"
  | "section"
  | "cpu"
  | "unknown";

export interface Part {
  kind: PartKind;
  name: string;
  seconds: number;
  samples: Timed[];
}

export const BACKWARD_PASS = "tfjs's backward pass";
export const OPTIMIZER_UPDATE = "the optimizer's update";

/** The ops that a model is for. */
export const ARITHMETIC = /MatMul|Conv|Einsum/i;

const KERNEL_FILE = /[\\/]kernels[\\/](\w+)\.[jt]s$/;
// tfjs names the function of each op so, as in matMul_.
const OP_FUNCTION = /^([a-z][a-zA-Z\d]*)_(_op)?$/;

/** The outermost, since a kernel may be made of other ops. */
export function opFrameOf(stack: Stack): Frame | undefined {
  const frames = framesBeneathUsers(stack).filter(({ kind }) => kind === "framework");
  return frames.find(({ file }) => KERNEL_FILE.test(file)) ?? frames.find(({ name }) => OP_FUNCTION.test(name));
}

export function opOf(stack: Stack): string | null {
  const frame = opFrameOf(stack);
  const name = frame && (KERNEL_FILE.exec(frame.file) ?? OP_FUNCTION.exec(frame.name))?.[1];
  return name ? name.replace(/^_/, "").replace(/^./, (letter) => letter.toUpperCase()) : null;
}

/** A frame stands for a function of the user's, which is named once all its samples are together. */
function partOf(each: Timed, hasLoop: boolean): [PartKind, string | Frame] {
  const { stack, path } = each;
  const { kind, name } = stack.frame;
  if (kind === "idle") return ["idle", "idle"];
  if (kind === "elsewhere") return ["elsewhere", name];
  if (kind === "gc") return ["gc", "garbage collection"];
  if (isOwnTime(each)) return ["own", "tensorglass"];
  if (isUsersWork(each) || (hasLoop && isUsersOps(each))) return ["function", ownerOf(stack) as Frame];
  const section = lastNameOf(path);
  if (isModelRunName(section) || isModelLoadName(section)) return ["model", section];

  const frames = framesBeneathUsers(stack);
  const called = frames.find((frame) => frame.kind === "framework" || frame.kind === "library");
  const library = packageOf(called) ?? "";
  if (called?.kind === "library") return ["library", library];
  if (library.startsWith("onnxruntime")) return ["model", library];
  if (called) {
    if (isReading(each)) return ["read", "reading tensors back"];
    if (frames.some((frame) => /(^|\.)applyGradients$/.test(frame.name))) return ["tfjs", OPTIMIZER_UPDATE];
    const op = opOf(stack);
    if (op) return ["op", `op ${op}`];
    return [
      "tfjs",
      frames.some((frame) => frame.name === "backpropagateGradients") ? BACKWARD_PASS : "tfjs, between ops",
    ];
  }
  const isEngine = name === "(program)" || frames.some((frame) => frame.kind === "node");
  return isEngine ? ["node", "Node.js"] : ["unknown", "calls that could not be placed"];
}

/** With the line at which most of its time was. */
function labelOf(times: StackTimes, owner: Frame, samples: Timed[]): string {
  const [most] = busiestBy(samples, ({ stack }) => innermostUsers(stack)?.frame);
  const line = times.busiestLineOf(innermostUsers(most?.stack as Stack)?.frame ?? owner, null);
  const site = formatShortSite({ file: owner.file, line });
  if (isNamed(owner)) return `${owner.name} (${site})`;
  return line === 1 ? `code in ${basename(owner.file)}` : `code at ${site}`;
}

export function partsOf(times: StackTimes, samples: Timed[], hasLoop: boolean): Part[] {
  const placed = samples.map((sample) => ({ sample, place: partOf(sample, hasLoop) }));
  return groupBy(placed, ({ place }) => place[1]).map((same) => {
    const [[kind, name], own] = [(same[0] as (typeof placed)[number]).place, same.map(({ sample }) => sample)];
    return {
      kind,
      name: typeof name === "string" ? name : labelOf(times, name, own),
      seconds: secondsIn(own),
      samples: own,
    };
  });
}
