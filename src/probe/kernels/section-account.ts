// One account with the tracer, with a node for each section path.

import type { KernelData } from "../../figures/kernel-profile.js";
import { countsOf, type DetailedOperation, type KernelAccount, sumsOf } from "../addon/kernel-types.js";
import { describeFault } from "../devices/driver-faults.js";
import type { Path } from "../sections/paths.js";

const MAX_NODES = 10_000;
const MAX_KERNEL_ROWS = 1000;

/** An operation that is kept in full. */
export interface TracedOperation extends Omit<DetailedOperation, "name" | "node"> {
  /** Null unless it is a kernel. */
  name: string | null;
  /** Of the section that launched it. */
  path: string | null;
}

export const byLongest = <Row extends { seconds: number }>(a: Row, b: Row) => b.seconds - a.seconds;

export class SectionAccount {
  /** By path. Null is outside all sections. */
  readonly #nodes = new Map<string | null, number>();
  #node: number;

  constructor(readonly native: KernelAccount) {
    this.#node = this.#nodeOf(null);
    native.cut(this.#node, this.#node, false);
  }

  /** Launches from now on are of `path`. With `takesLast`, so are those since the last cut. */
  cut(path: Path | null, isDetailed: boolean, takesLast = false): void {
    const next = this.#nodeOf(path);
    this.native.cut(takesLast ? next : this.#node, next, isDetailed);
    this.#node = next;
  }

  read(): KernelData {
    const report = this.native.report();
    const { nodes, byName, fault } = report;
    const paths = this.#pathsByNode();
    const rows = byName.flatMap(({ count, seconds }, number) => (count > 0 ? { number, calls: count, seconds } : []));
    const longest = new Map(
      rows
        .sort(byLongest)
        .slice(0, MAX_KERNEL_ROWS)
        .map(({ number, ...row }) => [
          number,
          { name: this.native.nameOf(number), ...row, sections: [] as KernelData["kernels"][number]["sections"] },
        ]),
    );
    for (const { name, node, count, seconds } of report.launchers.sort((a, b) => byLongest(a, b) || a.node - b.node))
      longest.get(name)?.sections.push({ path: paths.get(node) ?? null, calls: count, seconds });
    const sections = [...this.#nodes].flatMap(([path, node]) => (nodes[node] ? { path, ...sumsOf(nodes[node]) } : []));
    return {
      error: fault && describeFault(fault),
      counts: countsOf(report),
      total: nodes[0] ? sumsOf(nodes[0]) : null,
      sections: [...sections.slice(1), ...sections.slice(0, 1)],
      kernels: [...longest.values()].sort((a, b) => byLongest(a, b) || (a.name < b.name ? -1 : 1)),
      allocations: { devices: report.allocatingDevices, isWhole: report.followsAllocations },
    };
  }

  takeOperations(): TracedOperation[] {
    const [paths, names] = [this.#pathsByNode(), new Map<number, string>()];
    return this.native.takeDetail().map(({ name, node, ...operation }) => {
      if (operation.kind === 0 && !names.has(name)) names.set(name, this.native.nameOf(name));
      return {
        ...operation,
        name: operation.kind === 0 ? (names.get(name) as string) : null,
        path: paths.get(node) ?? null,
      };
    });
  }

  #pathsByNode(): Map<number, string | null> {
    return new Map([...this.#nodes].map(([path, node]) => [node, path]));
  }

  #nodeOf(path: Path | null): number {
    const known = this.#nodes.get(path?.text ?? null);
    if (known !== undefined) return known;
    const parent = path?.parent?.parent ? this.#nodeOf(path.parent) : 0;
    if (this.#nodes.size >= MAX_NODES) return parent;
    const node = this.native.addNode(parent);
    this.#nodes.set(path?.text ?? null, node);
    return node;
  }
}
