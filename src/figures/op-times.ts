// An op has a time on the host, and where it was traced one on the GPU. Either can be the one that matters.

export interface OpTimes {
  seconds: number;
  hostSeconds?: number | undefined;
  deviceSeconds?: number | null | undefined;
}

export const slowerSideOf = ({ seconds, hostSeconds = 0 }: OpTimes) => Math.max(seconds, hostSeconds);

export const bySlowerSide = (a: OpTimes, b: OpTimes) => slowerSideOf(b) - slowerSideOf(a);

export function addOpTimes(sum: OpTimes, { seconds, hostSeconds, deviceSeconds }: OpTimes): void {
  sum.seconds += seconds;
  if (hostSeconds !== undefined) sum.hostSeconds = (sum.hostSeconds ?? 0) + hostSeconds;
  if (deviceSeconds != null) sum.deviceSeconds = (sum.deviceSeconds ?? 0) + deviceSeconds;
}

/** The time in no op and no transfer. The host and the GPU work side by side, so the longer of their sums counts. */
export function remainderOf(wallSeconds: number, ops: OpTimes[], transfers: { seconds: number }[]): number {
  const sumOf = (rows: OpTimes[], key: "seconds" | "hostSeconds") =>
    rows.reduce((sum, row) => sum + (row[key] ?? 0), 0);
  return Math.max(
    0,
    wallSeconds - Math.max(sumOf(ops, "seconds"), sumOf(ops, "hostSeconds")) - sumOf(transfers, "seconds"),
  );
}

/** What a table shows beside the device's time. With none of that, it is the op's one time. */
export const hostSideOf = ({ seconds, hostSeconds, deviceSeconds }: OpTimes) =>
  deviceSeconds == null ? seconds : (hostSeconds ?? seconds);
