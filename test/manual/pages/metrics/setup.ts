import { once } from "node:events";
import { cpSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { findProgram } from "../../../../scripts/steps.mjs";
import { describeWith } from "../../../support/tools.js";
import * as servers from "../servers/setup.js";

export const describeWhere = (title, body) =>
  describeWith("promtool", findProgram("promtool"), "with Prometheus,", () => servers.describeWhere(title, body));

/** The page has the shop of the page on servers, and a collector that must get an export. */
export async function prepare(folder) {
  cpSync(new URL("../servers/server.mjs", import.meta.url), join(folder, "server.mjs"));
  const paths = [];
  const collector = createServer((request, response) => {
    paths.push(request.url);
    request.resume().on("end", () => response.end());
  });
  await once(collector.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    collector.close().closeAllConnections();
    expect(paths).toContain("/v1/metrics");
  });
  return {
    ...(await servers.prepare(folder)),
    COLLECTOR: `http://127.0.0.1:${collector.address().port}`,
    // On a busy machine, the last export alone may come too late.
    OTEL_METRIC_EXPORT_INTERVAL: "100",
  };
}
