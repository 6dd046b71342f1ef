// A run's sampled stacks as a .cpuprofile, for Chrome's DevTools and speedscope. Sections are the outermost frames.

import type { FrameFields } from "../../format/stacks/stack-tree.js";
import { RunError } from "../../reader/files/lines.js";
import type { RunModel } from "../../reader/model/run-model.js";

interface ProfileNode {
  id: number;
  callFrame: { functionName: string; scriptId: string; url: string; lineNumber: number; columnNumber: number };
  hitCount: number;
  children: number[];
}

type Place = Pick<FrameFields, "name" | "file" | "line">;

const heading = (name: string): Place => ({ name, file: "", line: 0 });

/** Stacks are summed up within each stretch of the run, so they follow one another there by stack and not by time. */
export function toCpuProfile(model: RunModel): string[] {
  const threads = model.processes.flatMap(({ label, stacks }) => stacks.map((each) => ({ label, ...each })));
  if (threads.length === 0)
    throw new RunError(
      "The run has no sampled stacks. Record it with `tensorglass run`, or with the option stacks: true.",
    );
  const nodes: ProfileNode[] = [];
  const known = new Map<string, ProfileNode>();
  const nodeOf = (parent: ProfileNode | null, { name, file, line }: Place) => {
    const key = JSON.stringify([parent?.id, name, file, line]);
    let node = known.get(key);
    if (!node) {
      const callFrame = {
        functionName: name,
        scriptId: "0",
        url: file,
        lineNumber: line - 1,
        columnNumber: line > 0 ? 0 : -1,
      };
      node = { id: nodes.length + 1, callFrame, hitCount: 0, children: [] };
      nodes.push(node);
      known.set(key, node);
      parent?.children.push(node.id);
    }
    return node;
  };

  const root = nodeOf(null, heading("(root)"));
  const [samples, timeDeltas] = [[] as number[], [0]];
  for (const { label, thread, times } of threads) {
    const outer = threads.length > 1 ? [heading(thread > 0 ? `${label}, worker ${thread}` : label)] : [];
    for (const [path, stacks] of times.stretches.flatMap((stretch) => [...stretch.times])) {
      const sections = path?.split("/").map((name) => heading(`[${name}]`)) ?? [];
      for (const [stack, seconds] of stacks) {
        // Viewers take these names for frames that have no caller.
        const frames = stack.frames.map((frame) =>
          frame.file ? frame : heading(frame.name.replace(/^\((.*)\)$/, "<$1>")),
        );
        const node = [...outer, ...sections, ...frames].reduce<ProfileNode>(nodeOf, root);
        // DevTools takes a node's own time from its hits, which it holds to be of equal length.
        node.hitCount += Math.round(1e4 * seconds);
        samples.push(node.id);
        timeDeltas.push(Math.round(1e6 * seconds));
      }
    }
  }
  // A sample lasts until the next, so one more ends the last.
  samples.push(nodeOf(root, heading("(program)")).id);
  const endTime = timeDeltas.reduce((sum, delta) => sum + delta, 0);
  return [JSON.stringify({ nodes, startTime: 0, endTime, samples, timeDeltas }), "\n"];
}
