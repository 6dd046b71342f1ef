// Which of the user's functions sampled time is to be laid to. Naming an innocent one is worse than naming none.
import { basename } from "node:path";
import { groupBy } from "../../base/group-by.js";
import { formatShortSite } from "../../base/sources/site.js";
import { percent } from "../../base/units.js";
import { BETWEEN_STEPS, isModelRunName } from "../../format/format.js";
import type { Frame, Stack } from "../../format/stacks/stack-tree.js";
import { innermostUsers, isOwnWork, lineToShow } from "../stacks/hotspots.js";
import type { StackTimes, Stretch } from "../stacks/stack-times.js";

export const DATA_NAME =
  /^(data|(data|batch)[ _-]?(wait|load\w*)|load\w*([ _-]?(data|batch))?|input|fetch\w*|(next|get)[ _-]?batch)$/i;

// What a loop asks the framework for, which is its purpose or has a finding of its own.
const MODEL_WORK =
  /(^|\.)(fit|train|predict|evaluate|execute|minimize|save|standardizeUserData|(data|array)(Sync)?$)|grad|^\(anonymous\)$/i;
const READ = /(^|\.)(data|array)(Sync)?$/;
const BLOCKING_FILE = /^node:(internal\/)?(fs|child_process)/;
const NETWORK_FILE = /^node:(net|_?http|_?tls|internal\/(http2|stream_base|streams\/writable))/;
// A function that has this much of its caller's time is all that the caller does.
const NEARLY_ALL = 0.8;
const MAX_NAMED_CALLS = 4;

export interface Timed {
  path: string | null;
  stack: Stack;
  seconds: number;
}

export const secondsIn = (all: Timed[]) => all.reduce((sum, { seconds }) => sum + seconds, 0);
export const lastNameOf = (path: string | null) => path?.split("/").at(-1) ?? "";
export const isWithin = (path: string | null, outer: string) =>
  path === outer || Boolean(path?.startsWith(`${outer}/`));

export function timedIn(stretches: Stretch[], wanted: (path: string | null, stretch: Stretch) => boolean): Timed[] {
  return stretches.flatMap((stretch) =>
    [...stretch.times].flatMap(([path, stacks]) =>
      wanted(path, stretch) ? [...stacks].map(([stack, seconds]) => ({ path, stack, seconds })) : [],
    ),
  );
}

/** The samples of the key that has most time. */
export const busiestBy = <Sample extends Timed>(all: Sample[], keyOf: (each: Sample) => unknown): Sample[] =>
  groupBy(all, keyOf).sort((a, b) => secondsIn(b) - secondsIn(a))[0] ?? [];

/** A function in the sampled stacks. `line` is the one that a finding names, and `firstLine` tells the function from others. */
export interface NamedFrame {
  name: string;
  file: string;
  line: number;
  firstLine: number;
}

const namedFrameOf = ({ name, file, line: firstLine }: Frame, line = firstLine): NamedFrame => ({
  name,
  file,
  line,
  firstLine,
});

/** The frame that has most time, of those that `frameOf` picks: by default, the innermost. */
export function busiestFrameOf(all: Timed[], frameOf = (stack: Stack): Frame | undefined => stack.frame) {
  const [most] = busiestBy(all, ({ stack }) => frameOf(stack));
  const frame = most && frameOf(most.stack);
  return frame && namedFrameOf(frame);
}

export const framesBeneathUsers = (stack: Stack) => stack.frames.slice(innermostUsers(stack)?.frames.length ?? 0);
const frameworkCallOf = (stack: Stack) => framesBeneathUsers(stack).find(({ kind }) => kind === "framework");

/** The thread had nothing to do, whatever others did meanwhile. */
export const isIdle = ({ stack }: Timed) => stack.frame.kind === "idle" || stack.frame.kind === "elsewhere";
export const isCollecting = ({ stack }: Timed) => stack.frame.kind === "gc";
export const isReading = ({ stack }: Timed) => READ.test(frameworkCallOf(stack)?.name ?? "");
export const isBlockedOnFiles = ({ stack }: Timed) =>
  framesBeneathUsers(stack).some(({ file }) => BLOCKING_FILE.test(file));

/** Writing to a socket, and not to the console. */
export function isSending({ stack }: Timed): boolean {
  const files = framesBeneathUsers(stack).map(({ file }) => file);
  return (
    files.some((file) => NETWORK_FILE.test(file)) && !files.some((file) => /^node:internal\/(console|fs)/.test(file))
  );
}

/** The user's own JavaScript and the libraries that it calls; tensor ops too, but only where they prepare or log. */
export function isUsersWork({ path, stack }: Timed): boolean {
  if (!innermostUsers(stack) || stack.frame.kind === "other") return false;
  const called = frameworkCallOf(stack);
  if (!called) return true;
  const name = lastNameOf(path);
  const isAside = name === BETWEEN_STEPS || name === "callbacks" || DATA_NAME.test(name);
  return isAside && !MODEL_WORK.test(called.name);
}

/** Tensor ops that the user's code calls itself, outside all sections, as when it prepares the input of a model. */
export function isUsersOps({ path, stack }: Timed): boolean {
  const called = path === null && stack.frame.kind !== "other" && innermostUsers(stack) && frameworkCallOf(stack);
  return Boolean(called && !MODEL_WORK.test(called.name));
}

/** V8 gives garbage collection to no function. In a section where nearly nothing but `work` runs, it is that work's doing. */
export function collectionSecondsOf(work: Timed[], whole: Timed[]): number {
  return groupBy(work, ({ path }) => path).reduce((sum, own) => {
    const there = whole.filter((each) => each.path === own[0]?.path && !isIdle(each));
    const collecting = secondsIn(there.filter(isCollecting));
    const share = secondsIn(own) / (secondsIn(there) - collecting);
    // V8 also collects in tasks of its own, wherever a loop yields, and a small function there is not their cause.
    return share >= NEARLY_ALL && collecting <= secondsIn(own) ? sum + share * collecting : sum;
  }, 0);
}

/** The time in which the innermost functions of `work` read tensors back, which `isUsersWork` leaves out. */
export function readingSecondsOf(work: Timed[], whole: Timed[]): number {
  const functions = new Set(work.map(({ stack }) => innermostUsers(stack)?.frame));
  return secondsIn(whole.filter((each) => functions.has(innermostUsers(each.stack)?.frame) && isReading(each)));
}

/** A model's section holds only the runtime's native call, whose innermost JavaScript is our wrapper of it. */
export const isOwnTime = ({ stack, path }: Timed) => isOwnWork(stack) && !isModelRunName(lastNameOf(path));

const withoutOwnWork = (all: Timed[]) => all.filter(({ stack }) => !isOwnWork(stack));

export const packageOf = (frame: Frame | undefined) => /^(@[^/]+\/)?[^/]+/.exec(frame?.file ?? "")?.[0];

/** The package whose code runs longest with no function of the user's above it, as after its own `await`. */
export function busiestPackageOf(all: Timed[]): { name: string; seconds: number } | null {
  const named = withoutOwnWork(all).flatMap((each) => {
    const isOfPackage = ({ kind }: Frame) => kind === "framework" || kind === "library";
    const name = !innermostUsers(each.stack) && packageOf(each.stack.frames.find(isOfPackage));
    return name ? { ...each, name } : [];
  });
  const most = busiestBy(named, ({ name }) => name);
  return most[0] ? { name: most[0].name, seconds: secondsIn(most) } : null;
}

export interface Culprit {
  /** Such as "augment (train.js:12)". */
  label: string;
  frame: NamedFrame;
  seconds: number;
  /** Its part of the samples. */
  work: Timed[];
  /** A sentence on where the time goes from there, or nothing. */
  detail: string;
}

interface Tally {
  seconds: number;
  /** Of that, with none of the user's other functions beneath; and in its own code. */
  innermost: number;
  own: number;
  /** Of that, with each of the user's functions next beneath it. */
  callees: Map<Frame, number>;
}

function tallyFunctions(work: Timed[]): Map<Frame, Tally> {
  const tallies = new Map<Frame, Tally>();
  for (const { stack, seconds } of work) {
    const users = [...new Set(stack.frames.filter(({ kind }) => kind === "user"))];
    users.forEach((frame, index) => {
      const tally = tallies.get(frame) ?? { seconds: 0, innermost: 0, own: 0, callees: new Map() };
      tallies.set(frame, tally);
      tally.seconds += seconds;
      const callee = users[index + 1];
      if (callee) tally.callees.set(callee, (tally.callees.get(callee) ?? 0) + seconds);
      else tally.innermost += seconds;
      if (stack.frame === frame) tally.own += seconds;
    });
  }
  return tallies;
}

export const isNamed = ({ name }: Frame) => name !== "(anonymous)";

/** The user's innermost function. A nameless one belongs to the named one above it, if its file has it after that one's start. */
export function ownerOf(stack: Stack): Frame | undefined {
  const users = stack.frames.filter(({ kind }) => kind === "user");
  const index = users.findLastIndex(isNamed);
  const named = users[index];
  const isOwn = named && users.slice(index).every(({ file, line }) => file === named.file && line >= named.line);
  return isOwn ? named : users.at(-1);
}

/** By named function: its time, with that of its own callbacks. */
function withOwnCallbacks(work: Timed[]): Map<Frame, number> {
  const totals = new Map<Frame, number>();
  for (const { stack, seconds } of work) {
    const owner = ownerOf(stack);
    if (owner && isNamed(owner)) totals.set(owner, (totals.get(owner) ?? 0) + seconds);
  }
  return totals;
}

/** Names the library's functions that hold nearly all of a function's time. */
function describeLibraryCall(own: Timed[]): string {
  const beneath = own.map((each) => ({
    ...each,
    frames: framesBeneathUsers(each.stack).filter((called) => called.file && isNamed(called)),
  }));
  const chain: Frame[] = [];
  for (let within = beneath; chain.length < MAX_NAMED_CALLS; ) {
    const calls = groupBy(within, ({ frames }) => frames[chain.length]);
    within = calls.find((same) => secondsIn(same) >= NEARLY_ALL * secondsIn(beneath)) ?? [];
    const called = within[0]?.frames[chain.length];
    if (!called) break;
    chain.push(called);
  }
  const library = packageOf(chain[0]);
  return library
    ? ` Nearly all of that is in its calls of ${library}: ${chain.map(({ name }) => name).join(" > ")}.`
    : "";
}

/**
 * The function behind most of `sampled`: the innermost one that has most time. Where that has no name or is in another file
 * than its one caller, and is all that the caller does, it is a helper, and the caller is named. So is a function
 * whose time is spread over its own callbacks, as in a chain of `map`. `whole` also has what a caller does beside that.
 */
export function culpritOf(all: StackTimes, sampled: Timed[], whole = sampled): Culprit | null {
  const work = withoutOwnWork(sampled);
  const tallies = tallyFunctions(work);
  const of = (frame: Frame) => tallies.get(frame) as Tally;
  const [hottest] = [...tallies.keys()].sort((a, b) => of(b).innermost - of(a).innermost);
  if (!hottest) return null;
  const through = (caller: Frame, callee: Frame) => of(caller).callees.get(callee) ?? 0;
  const mainCallerOf = (callee: Frame) =>
    [...tallies.keys()].find((caller) => through(caller, callee) >= NEARLY_ALL * of(callee).seconds);
  const ownLineOf = (frame: Frame) => lineToShow(all, frame, of(frame).seconds, of(frame).own);
  const lineOf = (frame: Frame) => (frame === hottest ? ownLineOf(frame) : all.busiestLineOf(frame, hottest));
  const labelOf = (frame: Frame, line = lineOf(frame)) => {
    // Line 1 stands for all of a file's top level.
    if (!isNamed(frame) && line === 1) return `code in ${basename(frame.file)}`;
    const site = formatShortSite({ file: frame.file, line });
    return isNamed(frame) ? `${frame.name} (${site})` : `code at ${site}`;
  };
  const named = (frame: Frame, line = lineOf(frame)) => ({
    label: labelOf(frame, line),
    frame: namedFrameOf(frame, line),
  });
  const beneath = (frame: Frame, among = work) => among.filter(({ stack }) => stack.frames.includes(frame));

  const caller = mainCallerOf(hottest);
  const isHelper = caller && isNamed(caller) && (caller.file !== hottest.file || !isNamed(hottest));
  if (
    isHelper &&
    mainCallerOf(caller) !== hottest &&
    through(caller, hottest) >= NEARLY_ALL * secondsIn(beneath(caller, withoutOwnWork(whole)))
  ) {
    const detail = ` Nearly all of that is in ${labelOf(hottest)}.`;
    return { ...named(caller), seconds: of(caller).seconds, work: beneath(caller), detail };
  }
  const [spread] = [...withOwnCallbacks(work)].sort((a, b) => b[1] - a[1]);
  if (spread && of(hottest).innermost < NEARLY_ALL * spread[1]) {
    const [frame, seconds] = spread;
    const most = caller === frame && !isNamed(hottest) ? `, the longest being ${labelOf(hottest)}` : "";
    const detail = ` Of that, ${percent(1 - of(frame).innermost / seconds)} is in its callbacks${most}.`;
    return { ...named(frame, frame.line), seconds, work: beneath(frame), detail };
  }
  const own = work.filter(({ stack }) => innermostUsers(stack)?.frame === hottest);
  const detail = describeLibraryCall(own) + (caller ? ` It is called from ${labelOf(caller)}.` : "");
  return { ...named(hottest), seconds: of(hottest).innermost, work: own, detail };
}
