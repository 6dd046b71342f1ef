// Where /metrics is served.

/** The one that OpenTelemetry's own exporter has. */
export const DEFAULT_METRICS_PORT = 9464;

export const metricsUrlOf = (host: string, port: number) =>
  `http://${host.includes(":") ? `[${host}]` : host}:${port}/metrics`;
