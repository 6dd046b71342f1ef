import {
  GPU_CHANNELS,
  type GpuChannel,
  gpuChannel,
  HOST_CHANNELS,
  type HostChannel,
  hostChannel,
} from "../addon/reading.js";

/** Memory and temperature are the row's peak, the rest its mean. Null where there was no reading. */
export interface TimelineRow {
  /** Since the profiler started. */
  startSeconds: number;
  durationSeconds: number;
  cpuPercent: number | null;
  hostMemoryBytes: number | null;
  tensorBytes: number | null;
  gpus: {
    utilizationPercent: number | null;
    memoryUsedBytes: number | null;
    allocatedBytes: number | null;
    powerWatts: number | null;
    temperatureCelsius: number | null;
  }[];
}

export function decodeTimeline(rows: Float64Array[]): TimelineRow[] {
  const origin = rows[0]?.[0] ?? 0;
  return rows.map((row) => {
    const values = Array.from(row.subarray(2), (value) => (Number.isNaN(value) ? null : value));
    const host = (channel: HostChannel) => values[hostChannel(channel)] ?? null;
    const ownCpu = host("ownCpu");
    return {
      startSeconds: (row[0] as number) - origin,
      durationSeconds: row[1] as number,
      cpuPercent: ownCpu === null ? null : ownCpu + (host("childCpu") ?? 0),
      hostMemoryBytes: host("resident"),
      tensorBytes: host("tensors"),
      gpus: Array.from({ length: (values.length - HOST_CHANNELS.length) / GPU_CHANNELS.length }, (_, gpu) => {
        const read = (channel: GpuChannel) => values[gpuChannel(gpu, channel)] ?? null;
        return {
          utilizationPercent: read("utilization"),
          memoryUsedBytes: read("memoryUsed"),
          allocatedBytes: read("poolUsed"),
          powerWatts: read("power"),
          temperatureCelsius: read("temperature"),
        };
      }),
    };
  });
}
