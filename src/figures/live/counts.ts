// The running figures that Prometheus and OpenTelemetry are given, in a form that adds up over threads and processes.
import { UNITS } from "../definitions.js";
import { type ByChannel, type ChannelEntry, gpuChannels, hostChannels, shownValue } from "../reading.js";

/**
 * How the cells of two threads are combined, by what they count. `times` are laid out in times.ts, and `latest` is a value
 * and its time. A `share` or a `level` holds only while its thread lives; the first adds up, and the second is the same for all.
 */
const RULES = {
  request: "times",
  unread: "times",
  firstByte: "times",
  modelRun: "times",
  generation: "times",
  firstToken: "times",
  perToken: "times",
  section: "times",
  tokens: "sum",
  /** The joules, the requests that they are of, and 1 for each thread that has any. */
  requestEnergy: "sum",
  cardEnergy: "sum",
  tensorPeak: "highest",
  sectionsOmitted: "highest",
  metric: "latest",
  share: "share",
  openRequests: "share",
  level: "level",
  finding: "level",
  sampling: "level",
} as const;

export type CountName = keyof typeof RULES;
export type Labels = Record<string, string>;

/** The cells of the first part of `times`. The last two are when the first began and the last ended, in Unix seconds. */
export const [SUM, MIN, MAX, FIRST, LAST] = [0, 1, 2, 3, 4];

/** `part` is for the buckets of `times`. JSON has no tab of its own. */
export const keyOf = (name: CountName, labels: Labels, part: number | "" = "") =>
  `${name}\t${JSON.stringify(labels)}\t${part}`;

const ruleOf = (key: string) => RULES[key.slice(0, key.indexOf("\t")) as CountName];

export function combineHeads(cells: number[], other: ArrayLike<number>): void {
  (cells[SUM] as number) += other[SUM] as number;
  for (const at of [MIN, FIRST]) cells[at] = Math.min(cells[at] as number, other[at] as number);
  for (const at of [MAX, LAST]) cells[at] = Math.max(cells[at] as number, other[at] as number);
}

export function addCells(cells: number[], other: ArrayLike<number>): void {
  for (let at = 0; at < cells.length; at++) (cells[at] as number) += other[at] as number;
}

export interface Counted {
  labels: Labels;
  part: number | null;
  cells: number[];
}

export class Counts {
  /** By `keyOf`. */
  readonly entries = new Map<string, number[]>();

  add(key: string, other: ArrayLike<number>): this {
    const [cells, rule] = [this.entries.get(key), ruleOf(key)];
    if (!cells || (rule === "latest" && (other[1] as number) > (cells[1] as number)))
      this.entries.set(key, Array.prototype.slice.call(other));
    else if (rule === "times" && key.endsWith("\t")) combineHeads(cells, other);
    else if (rule === "highest" || rule === "level") cells[0] = Math.max(cells[0] as number, other[0] as number);
    else if (rule !== "latest") addCells(cells, other);
    return this;
  }

  addAll(entries: Iterable<readonly [string, ArrayLike<number>]>): this {
    for (const [key, cells] of entries) this.add(key, cells);
    return this;
  }

  /** For a thread that has ended: its counts stay, so that no counter ever falls. */
  addLasting(entries: Iterable<readonly [string, ArrayLike<number>]>): this {
    for (const [key, cells] of entries) if (ruleOf(key) !== "share" && ruleOf(key) !== "level") this.add(key, cells);
    return this;
  }

  of(name: CountName): Counted[] {
    const [found, parsed] = [[] as Counted[], new Map<string, Labels>()];
    for (const [key, cells] of this.entries) {
      if (!key.startsWith(`${name}\t`)) continue;
      const [, text = "", part] = key.split("\t");
      if (!parsed.has(text)) parsed.set(text, JSON.parse(text));
      found.push({ labels: parsed.get(text) as Labels, part: part ? Number(part) : null, cells });
    }
    return found;
  }
}

/** Only a profiler inside a process can read these. */
export const INNER_CHANNELS = ["tensors", "heap", "allocated", "reserved"];
/** These include a process's descendants. */
export const TREE_CHANNELS = ["cpu", "hostMemory", "processMemory"];

/** The keys and values of what a sampler reads now, in the units of their series. `uuids` are those of its cards. */
export function levelsOf(values: ByChannel<number>, uuids: string[], isWanted: (channel: string) => boolean) {
  const of = (channels: ChannelEntry[], known: Record<string, number>, labels: Labels) =>
    channels.flatMap((channel): [string, number[]][] => {
      const value = channel.prometheus && isWanted(channel.name) ? shownValue(known, channel) : null;
      const name = [...INNER_CHANNELS, ...TREE_CHANNELS].includes(channel.name) ? "share" : "level";
      return value === null
        ? []
        : [[keyOf(name, { channel: channel.name, ...labels }), [value / UNITS[channel.unit].perSeries]]];
    });
  return [
    ...of(hostChannels, values.host, {}),
    ...uuids.flatMap((uuid, gpu) => of(gpuChannels, values.gpus[gpu] ?? {}, { uuid })),
  ];
}
