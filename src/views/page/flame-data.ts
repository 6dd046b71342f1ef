// The flame graphs of a process: one for each section that has samples, with those inside it, and one for all.

import { formatShortSite } from "../../base/sources/site.js";
import { isWithin, type Timed, timedIn } from "../../reader/checks/blame.js";
import type { ProcessModel } from "../../reader/model/process-model.js";
import { mergeStretches } from "../../reader/stacks/stack-times.js";
import type { FlameGraph, FlameNode } from "./browser/data.js";

const MAX_GRAPHS = 24;
const MAX_DEPTH = 60;

interface Branch extends Omit<FlameNode, "children"> {
  children: Map<string, Branch>;
}

/** `namesOf` gives those of a path that lie inside the graph's own section. */
function graphOf(title: string, namesOf: (path: string) => string[], sampled: Timed[], minShare: number): FlameGraph {
  const root: Branch = { label: title, kind: "section", seconds: 0, children: new Map() };
  for (const { path, stack, seconds } of sampled) {
    const sections = path === null ? [] : namesOf(path);
    const steps = [
      ...sections.map((label) => ({ label, kind: "section" as const })),
      ...stack.frames.map((frame) => ({
        label: frame.file ? `${frame.name} ${formatShortSite(frame)}` : frame.name,
        kind: frame.kind,
      })),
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
    label: label.slice(0, 200),
    kind,
    seconds: Number(seconds.toPrecision(4)),
    children: [...children.values()]
      .filter((child) => child.seconds >= minShare * root.seconds)
      .sort((a, b) => b.seconds - a.seconds)
      .map(prune),
  });
  return { title, root: prune(root) };
}

/** Frames with less than `minShare` of their graph are left out. */
export function flameGraphsOf(process: ProcessModel, minShare: number): FlameGraph[] {
  // A name may have a slash of its own, as a route has.
  const known = new Map([...process.sections.values()].map(({ path, names }) => [path, names]));
  const namesOf = (path: string) => known.get(path) ?? path.split("/");
  const graphs = process.stacks.flatMap(({ thread, times }) => {
    const sampled = timedIn([{ start: 0, end: 0, pieces: 1, times: mergeStretches(times.stretches) }], () => true);
    const prefix = thread > 0 ? `Worker ${thread}: ` : "";
    const paths = [...process.sections.values()].slice(0, 10 * MAX_GRAPHS).map(({ path }) => path);
    const ofSections = paths.map((path) =>
      graphOf(
        prefix + path,
        (inner) => namesOf(inner).slice(namesOf(path).length),
        sampled.filter((each) => isWithin(each.path, path)),
        minShare,
      ),
    );
    return [
      graphOf(`${prefix}Whole run`, namesOf, sampled, minShare),
      ...ofSections.sort((a, b) => b.root.seconds - a.root.seconds),
    ];
  });
  return graphs.filter(({ root }) => root.seconds > 0).slice(0, MAX_GRAPHS);
}
