// Sends the running figures to an OpenTelemetry collector. This file is a bundle of its own with the SDK in it, so that only
// a watcher with `--otlp` loads that, and no job's own version of the SDK is touched.
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { type HrTime, ValueType } from "@opentelemetry/api";
import { OTLPMetricExporter } from "@opentelemetry/exporter-metrics-otlp-proto";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { AggregationTemporality, DataPointType, type MetricData } from "@opentelemetry/sdk-metrics";
import { unixSeconds } from "../../../base/clock.js";
import { messageOf } from "../../../base/errors.js";
import type { Counts, Labels } from "../../../figures/live/counts.js";
import { type Card, type Instrument, instrumentsOf, STATUS_CODE } from "./conventions.js";

const [DEFAULT_INTERVAL_MS, MAX_INTERVAL_MS] = [60_000, 2 ** 31 - 1];
const LAST_EXPORT_MS = 1500;

export interface OtlpSettings {
  url: string;
  version: string;
  read(): { counts: Counts; cards: Card[] };
  /** It is told of the first export that fails, and of no other. */
  warn(message: string): void;
}

const toHrTime = (seconds: number): HrTime => [Math.floor(seconds), Math.floor(1e9 * (seconds % 1))];

const attributesOf = (labels: Labels) =>
  labels[STATUS_CODE] ? { ...labels, [STATUS_CODE]: Number(labels[STATUS_CODE]) } : labels;

/** Every export has the totals since `startTime`, so one that is lost costs no count, and nothing has to be queued. */
function dataOf(instrument: Instrument, startTime: HrTime, endTime: HrTime): MetricData {
  const { name, help: description, unit, kind } = instrument;
  const common = {
    descriptor: { name, description, unit, valueType: ValueType.DOUBLE },
    aggregationTemporality: AggregationTemporality.CUMULATIVE,
  };
  const pointOf = <T>(labels: Labels, value: T) => ({ startTime, endTime, attributes: attributesOf(labels), value });
  if ("times" in instrument) {
    const boundaries = [...instrument.bounds];
    const dataPoints = instrument.times.map((times) => {
      const { labels, count, seconds: sum, minSeconds: min, maxSeconds: max } = times;
      return pointOf(labels, { count, sum, min, max, buckets: { boundaries, counts: times.countsIn(boundaries) } });
    });
    return { ...common, dataPointType: DataPointType.HISTOGRAM, dataPoints };
  }
  const dataPoints = instrument.points.map(([labels, value]) => pointOf(labels, value as number));
  return kind === "gauge"
    ? { ...common, dataPointType: DataPointType.GAUGE, dataPoints }
    : { ...common, dataPointType: DataPointType.SUM, dataPoints, isMonotonic: kind === "counter" };
}

/** Gives the function that sends the last figures, which takes at most `LAST_EXPORT_MS`. */
export function startOtlp({ url, version, read, warn }: OtlpSettings): () => Promise<void> {
  const exporter = new OTLPMetricExporter({ url });
  // Without an instance, two jobs of one service would overwrite each other's totals.
  const resource = defaultResource()
    .merge(resourceFromAttributes({ "host.name": hostname(), "service.instance.id": crypto.randomUUID() }))
    .merge(detectResources({ detectors: [envDetector] }));
  const startTime = toHrTime(unixSeconds());
  let [isSending, hasWarned] = [false, false];

  const fail = (cause: string) => {
    if (!hasWarned)
      warn(
        `the collector at ${new URL(url).origin} did not take the metrics: ${cause}. Each export has the totals so far, so none is lost if a later one arrives.`,
      );
    hasWarned = true;
  };
  const send = () =>
    new Promise<void>((resolve, reject) => {
      const [{ counts, cards }, endTime] = [read(), toHrTime(unixSeconds())];
      const metrics = instrumentsOf(counts, cards).map((each) => dataOf(each, startTime, endTime));
      exporter.export(
        { resource, scopeMetrics: [{ scope: { name: "tensorglass", version }, metrics }] },
        ({ code, error }) => (code === 0 ? resolve() : reject(error)),
      );
    }).catch((error) => fail(messageOf(error) || error?.code));

  const asked = Number(process.env.OTEL_METRIC_EXPORT_INTERVAL);
  const timer = setInterval(
    async () => {
      if (isSending) return;
      isSending = true;
      await send();
      isSending = false;
    },
    asked > 0 ? Math.min(asked, MAX_INTERVAL_MS) : DEFAULT_INTERVAL_MS,
  );
  return async () => {
    clearInterval(timer);
    const isLate = await Promise.race([send(), sleep(LAST_EXPORT_MS, true)]);
    if (isLate) fail(`it was not reached within ${LAST_EXPORT_MS / 1000} s of the job's end`);
  };
}
