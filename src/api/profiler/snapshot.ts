import { printable } from "../../base/printable.js";
import { formatGb, GB } from "../../base/units.js";
import { doubt, type Figure, formatFigure, measured, unavailable } from "../../figures/figure.js";

export interface VramLevels {
  allocatedBytes: Figure;
  reservedBytes: Figure;
  /** Of allocated memory, since the start or `resetPeaks()`. */
  peakBytes: Figure;
  /** Live tensors, on any backend. */
  tensorBytes: Figure;
}

export interface VramSnapshot extends VramLevels {
  kind: "vram";
  label: string;
}

/** Also a snapshot, so it can be the next one's `previous`. */
export interface VramDelta extends VramSnapshot {
  change: Omit<VramLevels, "peakBytes">;
}

function difference(now: Figure, before: Figure): Figure {
  if (now.value === null || before.value === null) return unavailable(now.reason ?? before.reason ?? "");
  return doubt(measured(now.value - before.value), now.reason ?? before.reason);
}

export function subtractSnapshots(now: VramSnapshot, before: VramSnapshot): VramDelta {
  const of = (key: keyof VramLevels) => difference(now[key], before[key]);
  return {
    ...now,
    change: {
      allocatedBytes: of("allocatedBytes"),
      reservedBytes: of("reservedBytes"),
      tensorBytes: of("tensorBytes"),
    },
  };
}

/** With no GPU figure, live tensors are the next best thing. */
function shown(levels: Omit<VramLevels, "peakBytes">, peak: [string, Figure][] = []): [string, Figure][] {
  const tensors: [string, Figure][] = levels.allocatedBytes.value === null ? [["tensors", levels.tensorBytes]] : [];
  return [["alloc", levels.allocatedBytes], ["reserved", levels.reservedBytes], ...peak, ...tensors];
}

export function formatSnapshot(snapshot: VramSnapshot): string {
  const parts = shown(snapshot, [["peak", snapshot.peakBytes]]).map(
    ([name, figure]) => `${name}=${formatFigure(figure, formatGb)}`,
  );
  return `[VRAM ${printable(snapshot.label)}] ${parts.join(", ")}`;
}

/** Null where nothing changed by more than the threshold. */
export function formatChange({ label, change }: VramDelta, since: string, thresholdGb: number): string | null {
  const signed = (bytes: number) => `${bytes > 0 ? "+" : ""}${formatGb(bytes)}`;
  const parts = shown(change)
    .filter(([, figure]) => Math.abs(figure.value ?? 0) > thresholdGb * GB)
    .map(([name, figure]) => `${name} ${formatFigure(figure, signed)}`);
  return parts.length > 0 ? printable(`[VRAM ${label}] since ${since}: ${parts.join(", ")}`) : null;
}
