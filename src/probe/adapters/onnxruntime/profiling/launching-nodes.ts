// Gives each traced operation to the node that launched it. The runtime does not say where its clock begins, and a node
// lasts only microseconds, so the offset is the one that puts the most launches of kernels inside nodes.
import type { TracedLaunches } from "./profile-types.js";
import type { TracedNode, TracedRun } from "./trace.js";

const MIN_PLACED_SHARE = 0.9;
// The runtime's times are cut to whole microseconds.
const SLACK_MICROS = 2;
const MAX_FITTED_LAUNCHES = 2000;

/** The index of the last of `nodes` that starts by then, or -1. */
function lastStartedBy(nodes: TracedNode[], micros: number): number {
  let [low, high] = [0, nodes.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((nodes[middle] as TracedNode).startMicros <= micros) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** What to take off a launch's time, between `least` and `most`. `nodes` are in order, and apart. */
function bestOffset(launches: number[], nodes: TracedNode[], least: number, most: number): number {
  const changes: [offset: number, placed: number][] = [];
  for (const launch of launches) {
    for (let at = lastStartedBy(nodes, launch - least); at >= 0; at--) {
      const { startMicros, endMicros } = nodes[at] as TracedNode;
      if (launch - endMicros - 1 >= most) break;
      const [from, to] = [Math.max(least, launch - endMicros - 1), Math.min(most, launch - startMicros)];
      if (from < to) changes.push([from, 1], [to, -1]);
    }
  }
  changes.sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  let [placed, mostPlaced, best] = [0, 0, least];
  changes.forEach(([offset, change], at) => {
    placed += change;
    if (placed > mostPlaced) [mostPlaced, best] = [placed, (offset + (changes[at + 1]?.[0] ?? offset)) / 2];
  });
  return best;
}

/** The seconds on the GPU of each of `nodes`, which are those of `runs` that were there. Null where they cannot be told. */
export function launchedSecondsOf(
  nodes: TracedNode[],
  runs: TracedRun[],
  traced: TracedLaunches,
): Map<TracedNode, number> | null {
  if (runs.length !== traced.runs.length) return null;
  let [least, most] = [-Infinity, Infinity];
  runs.forEach(({ startMicros, seconds }, index) => {
    const { start, end } = traced.runs[index] as TracedLaunches["runs"][number];
    least = Math.max(least, 1e6 * start - startMicros - SLACK_MICROS);
    most = Math.min(most, 1e6 * (end - seconds) - startMicros + SLACK_MICROS);
  });
  // A loop's own node lies around those of its body, and launches nothing.
  const inOrder = nodes.toSorted((a, b) => a.startMicros - b.startMicros || b.endMicros - a.endMicros);
  const innermost = inOrder.filter(({ endMicros }, at) => (inOrder[at + 1]?.startMicros ?? Infinity) >= endMicros);
  const kernels = traced.operations.flatMap(({ launch, isKernel }) => (isKernel ? 1e6 * launch : []));
  const stride = Math.ceil(kernels.length / MAX_FITTED_LAUNCHES);
  const offset = bestOffset(
    kernels.filter((_, at) => at % stride === 0),
    innermost,
    least,
    most,
  );

  const seconds = new Map(nodes.map((node) => [node, 0]));
  let placed = 0;
  for (const operation of traced.operations) {
    const micros = 1e6 * operation.launch - offset;
    const node = innermost[lastStartedBy(innermost, micros)];
    if (!node || micros > node.endMicros + SLACK_MICROS) continue;
    seconds.set(node, (seconds.get(node) as number) + operation.seconds);
    if (operation.isKernel) placed++;
  }
  return placed > 0 && placed >= MIN_PLACED_SHARE * kernels.length ? seconds : null;
}
