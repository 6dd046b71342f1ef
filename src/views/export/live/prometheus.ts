// Serves the running figures at /metrics.
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import type * as Client from "prom-client";
import { messageOf } from "../../../base/errors.js";
import { load } from "../../../base/package-files.js";
import type { Counts } from "../../../figures/live/counts.js";
import {
  cardEnergyFamily,
  type Family,
  generationFamilies,
  knownOf,
  levelFamilies,
  ownFamilies,
  requestFamilies,
} from "./families.js";

function valuesOf(family: Family, name: string) {
  if ("points" in family) return family.points.map(([labels, value]) => ({ labels, value }));
  const edges = [...family.bounds, "+Inf"];
  return family.times.flatMap((times) => {
    const { labels, seconds, count } = times;
    let below = 0;
    const buckets = times.countsIn(family.bounds).map((each, at) => {
      below += each;
      return { metricName: `${name}_bucket`, labels: { ...labels, le: edges[at] }, value: below };
    });
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels, value: seconds },
      { metricName: `${name}_count`, labels, value: count },
    ];
  });
}

async function render(counts: Counts, isOpenMetrics: boolean): Promise<{ type: string; text: string }> {
  const { Registry } = load<typeof Client>("prom-client");
  const registry = new Registry<Client.RegistryContentType>();
  if (isOpenMetrics) registry.setContentType(Registry.OPENMETRICS_CONTENT_TYPE);
  const all = [ownFamilies, requestFamilies, generationFamilies, levelFamilies, cardEnergyFamily];
  for (const family of knownOf(all.flatMap((each) => each(counts)))) {
    const name = `tensorglass_${family.name}`;
    const type = "times" in family ? "histogram" : name.endsWith("_total") ? "counter" : "gauge";
    // The library's own classes cannot be given counts that are already summed. It renames a counter for OpenMetrics.
    const metric = {
      name,
      type,
      get: () => ({ ...metric, help: family.help, values: valuesOf(family, name) }),
    } as object;
    registry.registerMetric(metric as Client.Metric);
  }
  return { type: registry.contentType, text: await registry.metrics() };
}

/** Rejects where it cannot listen. */
export async function servePrometheus(
  host: string,
  port: number,
  read: () => Counts | Promise<Counts>,
): Promise<{ server: Server; port: number }> {
  const server = createServer(async ({ url, headers }, response) => {
    if (url?.split("?")[0] !== "/metrics") return void response.writeHead(404).end("The figures are at /metrics.\n");
    try {
      const { type, text } = await render(
        await read(),
        headers.accept?.includes("application/openmetrics-text") ?? false,
      );
      response.writeHead(200, { "Content-Type": type }).end(text);
    } catch (error) {
      response.writeHead(503).end(`${messageOf(error)}\n`);
    }
  });
  await once(server.listen({ host, port, exclusive: true }), "listening");
  // Such as too many open files, which only costs a scrape.
  server.on("error", () => {});
  return { server, port: (server.address() as AddressInfo).port };
}
