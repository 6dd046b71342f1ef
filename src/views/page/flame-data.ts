// The flame graphs of a process: one for each section that has samples, with those inside it, and one for all.

import { formatShortSite } from "../../base/sources/site.js";
import type { Frame } from "../../format/stacks/stack-tree.js";
import type { NamedFrame } from "../../reader/checks/blame.js";
import { isWithin, type Timed, timedIn } from "../../reader/checks/blame.js";
import type { Where } from "../../reader/checks/locate.js";
import type { ProcessModel } from "../../reader/model/process-model.js";
import { mergeStretches } from "../../reader/stacks/stack-times.js";
import type { FlameGraph, FlameNode } from "./browser/data.js";

const MAX_GRAPHS = 24;
const MAX_DEPTH = 60;
const MAX_LABEL_LENGTH = 200;

interface Branch extends Omit<FlameNode, "children"> {
  children: Map<string, Branch>;
}

export const flameTitleOf = (thread: number, path: string | null) =>
  `${thread > 0 ? `Worker ${thread}: ` : ""}${path ?? "Whole run"}`;

export const labelOfFrame = (frame: Omit<NamedFrame, "firstLine">) =>
  frame.file
    ? `${frame.name.slice(0, MAX_LABEL_LENGTH)} ${formatShortSite(frame)}`
    : frame.name.slice(0, MAX_LABEL_LENGTH);

interface Drawing {
  /** A function that a finding names has that finding's line, and the others their first. */
  labelOf(frame: Frame): string;
  /** Of its graph. A smaller frame is left out. */
  minShare: number;
}

/** `namesOf` gives those of a path that lie inside the graph's own section. */
function graphOf(
  title: string,
  namesOf: (path: string) => string[],
  sampled: Timed[],
  { labelOf, minShare }: Drawing,
): FlameGraph {
  const root: Branch = { label: title, kind: "section", seconds: 0, children: new Map() };
  for (const { path, stack, seconds } of sampled) {
    const sections = path === null ? [] : namesOf(path);
    const steps = [
      ...sections.map((label) => ({ label, kind: "section" as const })),
      ...stack.frames.map((frame) => ({ label: labelOf(frame), kind: frame.kind })),
    ];
    let branch = root;
    root.seconds += seconds;
    for (const { label, kind } of steps.slice(0, MAX_DEPTH)) {
      const next = branch.children.get(kind + label) ?? { label, kind, seconds: 0, children: new Map() };
      branch.children.set(kind + label, next);
      next.seconds += seconds;
      branch = next;
    }
  }
  const prune = ({ label, kind, seconds, children }: Branch): FlameNode => ({
    label: kind === "section" ? label.slice(0, MAX_LABEL_LENGTH) : label,
    kind,
    seconds: Number(seconds.toPrecision(4)),
    children: [...children.values()]
      .filter((child) => child.seconds >= minShare * root.seconds)
      .sort((a, b) => b.seconds - a.seconds)
      .map(prune),
  });
  return { title, root: prune(root) };
}

/** `named` is where the run's findings are. Their graphs are kept, however many there are. */
export function flameGraphsOf(process: ProcessModel, named: Where[], minShare: number): FlameGraph[] {
  // A name may have a slash of its own, as a route has.
  const known = new Map([...process.sections.values()].map(({ path, names }) => [path, names]));
  const namesOf = (path: string) => known.get(path) ?? path.split("/");
  const own = named.filter((where) => where.process === process.label && where.shownIn === "flame");
  const isSame = (a: Frame, b: NamedFrame | null) => a.name === b?.name && a.file === b.file && a.line === b.firstLine;
  const labelOf = (frame: Frame) => labelOfFrame(own.find((where) => isSame(frame, where.frame))?.frame ?? frame);
  const paths = new Set([
    ...[...known.keys()].slice(0, 10 * MAX_GRAPHS),
    ...own.flatMap(({ section }) => section ?? []),
  ]);
  const graphs = process.stacks.flatMap(({ thread, times }) => {
    const sampled = timedIn([{ start: 0, end: 0, pieces: 1, times: mergeStretches(times.stretches) }], () => true);
    const ofSections = [...paths].map((path) =>
      graphOf(
        flameTitleOf(thread, path),
        (inner) => namesOf(inner).slice(namesOf(path).length),
        sampled.filter((each) => isWithin(each.path, path)),
        { labelOf, minShare },
      ),
    );
    return [
      graphOf(flameTitleOf(thread, null), namesOf, sampled, { labelOf, minShare }),
      ...ofSections.sort((a, b) => b.root.seconds - a.root.seconds),
    ];
  });
  const wanted = new Set(own.map(({ thread, section }) => flameTitleOf(thread, section)));
  return graphs
    .filter(({ root }) => root.seconds > 0)
    .filter(({ title }, place) => place < MAX_GRAPHS || wanted.has(title));
}
