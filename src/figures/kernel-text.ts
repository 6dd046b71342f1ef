// The tables of a kernel profile, for a live profiler and the report.
import { groupBy } from "../base/group-by.js";
import { formatBytes, formatCount, formatPercent, formatSeconds } from "../base/units.js";
import { type Figure, mapFigure, measured } from "./figure.js";
import type { GpuTime, KernelProfile, KernelRow } from "./kernel-profile.js";
import { figureColumn, formatTable } from "./table.js";

const MAX_LABEL_LENGTH = 56;

export type GpuTimeRow = GpuTime & { label: string };

interface FigureColumn<Row> {
  title: string;
  figure(row: Row): Figure;
  format(value: number): string;
}

/** Without its return type, namespaces, template arguments and parameters, which can run to thousands of characters. */
export function shortKernelName(name: string): string {
  let short = name.replaceAll("(anonymous namespace)::", "");
  for (let before = ""; before !== short; ) [before, short] = [short, short.replace(/<[^<>]*>/g, "")];
  return /(\w+::)?[^\s:(]+(?=\(|$)/.exec(short)?.[0] ?? name;
}

/** Adds to each name's marks the first word in which it differs from the others, until all differ. */
function markDifferences(group: { words: string[]; marks: string[] }[], from: number): void {
  const longest = Math.max(...group.map(({ words }) => words.length));
  let at = from;
  while (at < longest && group.every(({ words }) => words[at] === group[0]?.words[at])) at++;
  if (at >= longest) return;
  for (const { words, marks } of group) marks.push(words[at] ?? "…");
  for (const alike of groupBy(group, ({ words }) => words[at])) markDifferences(alike, at + 1);
}

const cut = (text: string, length: number) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** Short names that fit a table's cell and tell all of `names` apart, such as `elementwise<…MulFunctor>`. */
export function kernelLabels(names: string[]): Map<string, string> {
  const all = [...new Set(names)].map((name) => ({
    name,
    short: shortKernelName(name),
    words: name.match(/-?[a-z\d]+|[*&]/gi) ?? [],
    marks: [] as string[],
  }));
  for (const alike of groupBy(all, ({ short }) => cut(short, MAX_LABEL_LENGTH))) markDifferences(alike, 0);
  const counts = new Map<string, number>();
  return new Map(
    all.map(({ name, short, marks }) => {
      const tail = marks.length > 0 ? `<…${cut(marks.join(", "), MAX_LABEL_LENGTH / 2)}>` : "";
      const label = cut(short, MAX_LABEL_LENGTH - tail.length) + tail;
      const count = (counts.get(label) ?? 0) + 1;
      counts.set(label, count);
      return [name, count > 1 ? `${label} #${count}` : label];
    }),
  );
}

export function describeLaunchers({ sections: [first, ...others] }: KernelRow): string {
  if (!first) return "";
  return `${first.path ?? "(no section)"}${others.length > 0 ? ` and ${others.length} more` : ""}`;
}

export const gpuTimeRows = ({ sections, total, sampled }: KernelProfile): GpuTimeRow[] => [
  ...sections.map((row) => ({ ...row, label: row.path ?? "(no section)" })),
  { ...total, label: sampled ? "(all of these)" : "(all)" },
];

const copySeconds = ({ copies }: GpuTime) =>
  mapFigure(copies.other.seconds, () =>
    Object.values(copies).reduce((sum, { seconds }) => sum + (seconds.value ?? 0), 0),
  );

export function gpuTimeColumns(rows: GpuTimeRow[]): FigureColumn<GpuTimeRow>[] {
  const directions = {
    hostToDevice: "To GPU",
    deviceToHost: "From GPU",
    deviceToDevice: "On GPU",
    peerToPeer: "To peers",
  };
  const copies = Object.entries(directions).map(([direction, title]) => ({
    title,
    figure: (row: GpuTime) => row.copies[direction as keyof typeof directions].bytes,
    format: formatBytes,
  }));
  return [
    { title: "Busy", figure: (row) => row.busySeconds, format: formatSeconds },
    { title: "Idle", figure: (row) => row.idleSeconds, format: formatSeconds },
    { title: "Kernels", figure: (row) => row.kernelCount, format: formatCount },
    { title: "Copies", figure: copySeconds, format: formatSeconds },
    ...copies.filter(({ figure }) => rows.some((row) => figure(row).value)),
  ];
}

/** A kernel's figures are as sure as those of all kernels together. */
export function kernelColumns({ total, sampled }: KernelProfile): FigureColumn<KernelRow>[] {
  const asSure = (value: number) => mapFigure(total.kernelSeconds, () => value);
  return [
    { title: "Calls", figure: (row) => (sampled ? asSure(row.calls) : measured(row.calls)), format: formatCount },
    { title: "Time", figure: (row) => asSure(row.seconds), format: formatSeconds },
    { title: "Mean", figure: (row) => asSure(row.meanSeconds), format: formatSeconds },
    { title: "Share", figure: (row) => asSure(100 * row.share), format: formatPercent },
  ];
}

/** Null where every record is accounted for. */
export function describeRecords({ records: { dropped, untimed, unattributed } }: KernelProfile): string | null {
  const counts = `${formatCount(dropped)} dropped, ${formatCount(untimed)} untimed, ${formatCount(unattributed)} unattributed`;
  return dropped + untimed + unattributed > 0 ? `CUPTI's records: ${counts}.` : null;
}

export function formatKernelProfile(profile: KernelProfile, top: number): string {
  if (profile.total.launches === null) return `No kernels were traced. ${profile.error}`;
  const rows = gpuTimeRows(profile);
  const asText = <Row>({ title, figure, format }: FigureColumn<Row>) => figureColumn(title, figure, format);
  const times = formatTable(rows, [
    { title: "Section", left: true, cell: (row) => row.label },
    ...gpuTimeColumns(rows).map(asText),
  ]);
  const shown = profile.kernels.slice(0, top);
  const labels = kernelLabels(shown.map(({ name }) => name));
  const kernels = formatTable(shown, [
    { title: "Kernel", left: true, cell: (row) => labels.get(row.name) as string },
    ...kernelColumns(profile).map(asText),
    { title: "Launched in", left: true, cell: describeLaunchers },
  ]);
  return [times, profile.kernels.length > 0 && kernels, describeRecords(profile)].filter(Boolean).join("\n\n");
}
