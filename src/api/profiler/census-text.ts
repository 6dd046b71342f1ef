import { printable } from "../../base/printable.js";
import { formatSite } from "../../base/sources/site.js";
import { formatBytes, formatCount, formatShape, plural } from "../../base/units.js";
import { formatTable } from "../../figures/table.js";
import type { Census, TensorGroup } from "../../probe/memory/census.js";

const MAX_SITES = 3;

const andMore = (hidden: number) => (hidden > 0 ? [`  and ${plural(hidden, "more group")}`] : []);

export function formatGrowth(growth: TensorGroup[], top: number): string[] {
  const lines = growth
    .slice(0, top)
    .flatMap(({ count, bytes, dtype, shape, variable, sites }) => [
      `  +${formatCount(count)} ${dtype} ${formatShape(shape)}${variable ? " variable" : ""}, +${formatBytes(bytes)}`,
      ...sites
        .slice(0, MAX_SITES)
        .map((site) => `      ${formatCount(site.count)} from ${printable(formatSite(site))}`),
    ]);
  return [...lines, ...andMore(growth.length - top)];
}

export function formatCensus(census: Census, top: number, topGrowth: number): string {
  const { label, groups, growth, unlisted } = census;
  const lines = [
    `[Census${label ? ` ${printable(label)}` : ""}] ${plural(census.count, "tensor")}, ${formatBytes(census.bytes)}`,
  ];
  if (groups.length > 0 && top > 0) {
    const table = formatTable(groups.slice(0, top), [
      { title: "Shape", left: true, cell: (group) => formatShape(group.shape) },
      { title: "Type", left: true, cell: (group) => `${group.dtype}${group.variable ? " variable" : ""}` },
      { title: "Count", cell: (group) => formatCount(group.count) },
      { title: "Bytes", cell: (group) => formatBytes(group.bytes) },
    ]);
    lines.push(table.replace(/^/gm, "  "), ...andMore(groups.length - top));
  }
  if (unlisted.count > 0) {
    lines.push(
      `Not listed, being older than the profiler: ${plural(unlisted.count, "tensor")}, ${formatBytes(unlisted.bytes)}.`,
    );
  }
  if (growth?.length === 0) lines.push("No group grew since the last census.");
  else if (growth) lines.push("Grew since the last census:", ...formatGrowth(growth, topGrowth));
  return lines.join("\n");
}
