import type { GPU_CHANNELS, HOST_CHANNELS } from "../../figures/catalogue.js";
import { type ChannelEntry, gpuChannels, hostChannels, shownValue } from "../../figures/reading.js";
import type { SampledRow } from "../addon/sampler.js";

type FieldsOf<Channels> = {
  -readonly [Name in keyof Channels as Channels[Name] extends { timelineKey: infer Key extends string } ? Key : never]:
    | number
    | null;
};

/** Memory and temperature are the row's peak, the rest its mean. Null where there was no reading. */
export interface TimelineRow extends FieldsOf<typeof HOST_CHANNELS> {
  /** Since the profiler started. */
  startSeconds: number;
  durationSeconds: number;
  gpus: FieldsOf<typeof GPU_CHANNELS>[];
}

function fieldsOf<Fields>(channels: ChannelEntry[], values: Partial<Record<string, number>>): Fields {
  const shown = channels.filter(({ timelineKey }) => timelineKey);
  return Object.fromEntries(shown.map((channel) => [channel.timelineKey, shownValue(values, channel)]));
}

export function toTimeline(rows: SampledRow[]): TimelineRow[] {
  const origin = rows[0]?.start ?? 0;
  return rows.map(({ start, seconds, values }) => ({
    startSeconds: start - origin,
    durationSeconds: seconds,
    ...fieldsOf<FieldsOf<typeof HOST_CHANNELS>>(hostChannels, values.host),
    gpus: values.gpus.map((gpu) => fieldsOf(gpuChannels, gpu)),
  }));
}
