// Numbers for people. As everywhere in tensorglass, a GB is 1024³ bytes.

export const GB = 1024 ** 3;

/** Three significant digits, and never an exponent. */
function short(value: number): string {
  const size = Math.abs(value);
  return value.toFixed(size >= 99.95 || size === 0 ? 0 : size >= 9.995 ? 1 : 2);
}

function scaled(value: number, step: number, units: string[]): string {
  let unit = 0;
  let rest = value;
  for (; Math.abs(rest) >= 999.5 && unit < units.length - 1; unit++) rest /= step;
  return `${unit === 0 && Number.isInteger(rest) ? rest : short(rest)} ${units[unit]}`.trimEnd();
}

export const formatBytes = (bytes: number) => scaled(bytes, 1024, ["B", "KB", "MB", "GB", "TB"]);
export const formatGb = (bytes: number) => `${(bytes / GB).toFixed(2)} GB`;
export const formatJoules = (joules: number) => scaled(joules * 1000, 1000, ["mJ", "J", "kJ", "MJ", "GJ"]);
export const formatWatts = (watts: number) => `${watts.toFixed(0)} W`;
export const formatPercent = (percent: number) => `${percent.toFixed(0)}%`;
export const formatLarge = (value: number) => scaled(value, 1000, ["", "k", "M", "G", "T", "P", "E"]);
export const formatCount = (count: number) => String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
export const formatRate = (rate: number) => (rate >= 100 ? formatCount(rate) : String(Number(rate.toPrecision(3))));
export const formatShape = (shape: readonly (number | null)[]) => `[${shape.map((size) => size ?? "?").join(",")}]`;
export const plural = (count: number, noun: string) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

export function formatSeconds(seconds: number): string {
  const size = Math.abs(seconds);
  if (size >= 3600) return `${short(seconds / 3600)} h`;
  if (size >= 120) return `${short(seconds / 60)} min`;
  if (size >= 0.9995 || size === 0) return `${short(seconds)} s`;
  return size >= 0.0009995 ? `${short(seconds * 1e3)} ms` : `${short(seconds * 1e6)} µs`;
}

/** A moment of a run, as `1:12:01.5`, or as `1.5 s` where the `latest` beside it lies in the first minute. */
export function formatClock(seconds: number, decimals = 1, latest = seconds): string {
  const [whole = "", fraction] = Math.max(0, seconds).toFixed(decimals).split(".");
  const [total, rest] = [Number(whole), fraction ? `.${fraction}` : ""];
  if (Math.max(total, latest) < 60) return `${whole}${rest} s`;
  const two = (value: number) => String(Math.floor(value) % 60).padStart(2, "0");
  return `${Math.floor(total / 3600)}:${two(total / 60)}:${two(total)}${rest}`;
}

export const formatSteps = (first: number, last: number) =>
  first === last ? `step ${formatCount(first)}` : `steps ${formatCount(first)} to ${formatCount(last)}`;

/** A loss or an accuracy: four decimals, or four digits where that would show none. */
export function formatMetric(value: number): string {
  const size = Math.abs(value);
  if (!Number.isFinite(value) || size === 0) return String(value);
  return size < 0.001 || size >= 1e9 ? value.toExponential(3) : String(Number(value.toFixed(4)));
}

/** To the second, such as "2027-01-04 05:50:11 UTC". */
export const formatUtc = (time: Date) => `${time.toISOString().slice(0, 19).replace("T", " ")} UTC`;

export const toMicrosecond = (seconds: number) => Math.round(1e6 * seconds) / 1e6;
export const toNanosecond = (seconds: number) => Math.round(1e9 * seconds) / 1e9;

/** Those that apply, as one text. */
export const sentences = (...all: (string | false | null | undefined)[]) => all.filter(Boolean).join(" ");

/** Of a share from 0 to 1, to the whole percent. */
export const percent = (share: number) => `${Math.round(100 * share)}%`;

/** A cgroup may grant a part of one. */
export const formatCores = (cores: number) => `${Number(cores.toFixed(1))} ${cores === 1 ? "core" : "cores"}`;
