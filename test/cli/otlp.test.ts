import { join } from "node:path";
import { expect, test } from "vitest";
import { doubleEnv } from "../doubles/build.mjs";
import { cli } from "../support/cli.js";
import { eventually } from "../support/launch.js";
import { describeLlama, llamaProject, SET_UP } from "../support/llama.js";
import { otlpPython, SERVER_JOB, scrape, startCollector, startWatched } from "../support/metrics.js";
import { scratchDir } from "../support/process.js";
import { describeWith } from "../support/tools.js";

// The names, units and bounds are those of OpenTelemetry's semantic conventions 1.44, and of those for GenAI.
const CUMULATIVE = "AGGREGATION_TEMPORALITY_CUMULATIVE";
const OFTEN = { OTEL_METRIC_EXPORT_INTERVAL: "100", OTEL_EXPORTER_OTLP_TIMEOUT: "500" };

const startServer = ({ url }, env, workers = 0) =>
  startWatched(["--otlp", url], [process.execPath, SERVER_JOB, `${workers}`], env);
const countsOf = ({ points }) => points.map(({ attributes, count }) => [attributes, Number(count)]);
const warningsIn = (stderr) => stderr.match(/^tensorglass: the collector.*/gm) ?? [];

async function quit(server) {
  await server.ask("/quit").catch(() => {});
  return server.done;
}

describeWith("opentelemetry-proto", otlpPython, "run --otlp", () => {
  test("sends requests and cards under the conventions, with the standard headers and resource", async () => {
    const collector = await startCollector();
    const server = await startServer(
      collector,
      {
        ...doubleEnv("utilization 0 50 -5; power 0 200 -5; set 0 used 2e9"),
        OTEL_SERVICE_NAME: "shop",
        OTEL_RESOURCE_ATTRIBUTES: "team=search",
        OTEL_EXPORTER_OTLP_HEADERS: "x-key=a%20b",
      },
      2,
    );
    for (const path of [...Array(7).fill("/wait?ms=110"), "/fail", "/fail"]) await server.ask(path);
    expect(await quit(server)).toMatchObject({ code: 0, stderr: expect.not.stringContaining("collector") });

    expect(collector.exports).toMatchObject([
      { url: "/v1/metrics", headers: { "x-key": "a b", "content-type": "application/x-protobuf" } },
    ]);
    const { resource, metrics } = await collector.decode();
    expect(resource).toMatchObject({ "service.name": "shop", team: "search" });
    const requests = metrics["http.server.request.duration"];
    const get = { "http.request.method": "GET", "url.scheme": "http" };
    expect(requests).toMatchObject({ unit: "s", type: "histogram", aggregationTemporality: CUMULATIVE });
    expect(countsOf(requests)).toEqual(
      expect.arrayContaining([
        [{ ...get, "http.route": "/wait", "http.response.status_code": 200 }, 7],
        [{ ...get, "http.route": "/fail", "http.response.status_code": 500, "error.type": "500" }, 2],
      ]),
    );
    const waits = requests.points.find(({ count }) => count === "7");
    expect(waits.explicitBounds).toEqual([0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10]);
    expect(waits.bucketCounts.slice(6).reduce((sum, count) => sum + Number(count), 0)).toBe(7);
    expect(waits.sum).toBeGreaterThan(7 * 0.105);

    const of = (unit, type, asDouble, attributes) => ({
      unit,
      type,
      points: [{ asDouble, attributes: { "hw.id": expect.stringMatching(/^GPU-/), ...attributes } }],
    });
    const [any, gpu] = [expect.any(Number), { "hw.type": "gpu" }];
    expect(metrics).toMatchObject({
      "hw.gpu.utilization": of("1", "gauge", 0.5, { "hw.gpu.task": "general" }),
      "hw.gpu.memory.usage": of("By", "sum", any),
      "hw.gpu.memory.limit": of("By", "sum", any),
      "hw.power": of("W", "gauge", 200, gpu),
      "hw.energy": { ...of("J", "sum", any, gpu), isMonotonic: true },
      "hw.temperature": of("Cel", "gauge", any),
      "tensorglass.host_memory": { unit: "By" },
      "tensorglass.route_responses": {
        points: expect.arrayContaining([
          expect.objectContaining({
            asDouble: 2,
            attributes: { route: "GET /fail", status: "500", outcome: "failed" },
          }),
        ]),
      },
    });
    const [usage, limit, share] = ["usage", "limit", "utilization"].map(
      (name) => metrics[`hw.gpu.memory.${name}`].points[0].asDouble,
    );
    expect([share, metrics["hw.gpu.memory.usage"].isMonotonic]).toEqual([usage / limit, undefined]);
  });

  describeLlama("with a language model", () => {
    test("sends and serves its generations, and its tokens as the library counts them", async () => {
      const folder = llamaProject({
        "job.mjs": `process.chdir(import.meta.dirname); ${SET_UP}
          const sequence = (await (await load()).createContext({ contextSize: 512, threads: 1 })).getSequence();
          for (const seed of [1, 2, 3]) await sequence.clearHistory(), await complete(sequence, textOf(40, seed), 8);
          const stop = new AbortController();
          await complete(sequence, textOf(40, 4), 400, { signal: stop.signal, onToken: () => stop.abort() }).catch(() => {});
          console.log(sequence.tokenMeter.usedInputTokens + sequence.tokenMeter.usedOutputTokens);
          await new Promise((done) => process.stdin.on("end", done).resume());`,
      });
      const collector = await startCollector();
      const job = await startWatched(
        ["--otlp", `${collector.url}/own/path`, "--metrics", "0"],
        [process.execPath, join(folder, "job.mjs")],
      );
      const series = await scrape(job.url);
      job.child.stdin.end();
      await job.done;
      const { metrics } = await collector.decode();

      const model = {
        "gen_ai.operation.name": "text_completion",
        "gen_ai.provider.name": "node-llama-cpp",
        "gen_ai.request.model": "tiny",
      };
      expect(countsOf(metrics["gen_ai.server.request.duration"])).toEqual([
        [model, 3],
        [{ ...model, "error.type": "cancelled" }, 1],
      ]);
      for (const [name, explicitBounds] of Object.entries({
        "request.duration": [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92],
        time_to_first_token: [0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10],
        time_per_output_token: [0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5],
      })) {
        const { unit, points } = metrics[`gen_ai.server.${name}`];
        expect([unit, points[0]]).toMatchObject(["s", { attributes: model, count: "3", explicitBounds }]);
      }
      const [input, output] = ["input", "output"].map((of) => metrics[`gen_ai.client.inference.usage.${of}_tokens`]);
      expect(input).toMatchObject({
        unit: "{token}",
        isMonotonic: true,
        points: [{ attributes: { "gen_ai.token.modality": "text" } }],
      });
      // The library counts the last token of each prompt as output, and does not count the last token that it gave.
      expect(input.points[0].asDouble + output.points[0].asDouble - 4).toBe(Number(job.port));
      expect(series).toMatchObject({
        'prompt_tokens_total{model="tiny"}': input.points[0].asDouble,
        'output_tokens_total{model="tiny"}': output.points[0].asDouble,
        'generation_duration_seconds_count{model="tiny"}': 4,
        'generation_first_token_seconds_count{model="tiny"}': 3,
        'generations_cancelled_total{model="tiny"}': 1,
      });
      expect(collector.exports[0].url).toBe("/own/path");
    });
  });

  test.each(["hangs", "refuses"])(
    "a collector that %s and comes back gets every count, at the cost of one warning",
    async (mode) => {
      const collector = Object.assign(await startCollector(), { mode });
      const server = await startServer(collector, OFTEN);
      let count = 0;
      for (; collector.attempts < 3; count++) await server.ask("/wait?ms=20");
      collector.mode = "takes";
      await eventually(async () =>
        expect(countsOf((await collector.decode()).metrics["http.server.request.duration"])).toEqual([
          [expect.anything(), count],
        ]),
      );
      const { code, stderr } = await quit(server);
      expect([code, warningsIn(stderr).length]).toEqual([0, 1]);
    },
  );
});

test("a collector that never answers is given up on, however long it may take, and the job's end is its own", async () => {
  const collector = Object.assign(await startCollector(), { mode: "hangs" });
  const env = { OTEL_METRIC_EXPORT_INTERVAL: "10", OTEL_EXPORTER_OTLP_TIMEOUT: "3600000" };
  const args = ["run", "--out", scratchDir(), "--otlp", collector.url, "--", "sh", "-c", "sleep 1; echo done; exit 7"];
  const { code, stdout, stderr } = await cli(args, { env });
  expect([code, stdout, warningsIn(stderr)]).toEqual([7, "done\n", [expect.stringContaining("within 1.5 s")]]);
  expect(collector.attempts).toBeLessThanOrEqual(2);
});

test("nothing is sent without the flag, whatever the variables say", async () => {
  const collector = await startCollector();
  const env = { ...OFTEN, OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_METRICS_EXPORTER: "otlp" };
  const attemptsWith = async (...flags) => {
    await cli(["run", "--out", scratchDir(), ...flags, "--", "sleep", "0.3"], { env });
    return collector.attempts;
  };
  expect(await attemptsWith("--metrics", "0")).toBe(0);
  expect(await attemptsWith("--otlp", collector.url)).toBeGreaterThan(0);
});

test("what is no URL is refused, with an example", async () => {
  expect(await cli(["run", "--otlp", "localhost:4318", "--", "true"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("http://127.0.0.1:4318"),
  });
});
