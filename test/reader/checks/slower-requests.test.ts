import { statSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { generateServerRun, logNormal, seededRandom } from "../../../scripts/generate-server-run.mjs";
import { slowStretchOf } from "../../../src/reader/checks/slow-stretch.js";
import { Traffic } from "../../../src/reader/model/traffic.js";
import { describeInBrowser, follow, valuesOf } from "../../support/browser.js";
import { cli, reportOf } from "../../support/cli.js";
import { scratchDir } from "../../support/process.js";

const DAY = 86_400;

function trafficOf(count, rate, secondsOf) {
  const traffic = new Traffic(512);
  for (let index = 0; index < count; index++) traffic.addOne(index / rate, secondsOf(index / count), 0, 0);
  return traffic;
}

/** What a healthy route's requests may take. Each is given a source of random numbers. */
const SHAPES = {
  narrow: (random) => () => 0.02 + 0.001 * random(),
  broad: (random) => () => 0.3 * Math.exp(2 * (random() + random() + random() - 1.5)),
  "a cache that hits half": (random) => () => (random() < 0.5 ? 0.001 : 0.2),
  "rare outliers": (random) => () => (random() < 0.02 ? 3 : 0.01 + 0.01 * random()),
  "a slow start": (random) => (share) => (share < 0.03 ? 2 : 0.02 + 0.01 * random()),
};

const routes = (minCount) =>
  fc.record({
    shape: fc.constantFrom(...Object.keys(SHAPES)),
    seed: fc.integer({ min: 1, max: 1e6 }),
    count: fc.integer({ min: minCount, max: 5000 }),
    rate: fc.constantFrom(0.1, 5, 100),
  });

test("a route whose requests stay as they are has no slow stretch, however they vary", () => {
  fc.assert(
    fc.property(routes(40), ({ shape, seed, count, rate }) => {
      expect(slowStretchOf(trafficOf(count, rate, SHAPES[shape](seededRandom(seed))))).toBeUndefined();
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("one that gets 15 times slower has one, from about then", () => {
  fc.assert(
    fc.property(routes(600), fc.constantFrom(0.3, 0.5, 0.7), ({ shape, seed, count, rate }, from) => {
      const usual = SHAPES[shape](seededRandom(seed));
      const stretch = slowStretchOf(trafficOf(count, rate, (share) => usual(share) * (share >= from ? 15 : 1)));
      expect(Math.abs((stretch.during.start * rate) / count - from)).toBeLessThan(0.1);
    }),
    { seed: 1, numRuns: 300 },
  );
});

function serverOf(folder, { seconds = 600, slowing = () => 1, rate = () => 20, ...more } = {}) {
  const vary = logNormal(seededRandom(more.worker ?? 1), 0.3);
  const routes = {
    "POST /embed": { rate, seconds: (t) => 0.02 * vary() * slowing(t) },
    "GET /health": { rate: () => 0.2, seconds: () => 0.001 * vary() },
  };
  return generateServerRun(folder, { seconds, routes, ...more });
}

const later = (factor) => (t) => (t > 400 ? factor : 1);

test.each([
  [
    "a route that gets slower",
    { slowing: later(15) },
    /^POST \/embed got 1[45] times slower\. From about 2023-11-14 22:(19:5|20:0)\d UTC, until its last request.* more traffic does not explain/,
  ],
  [
    "one that recovers",
    { slowing: (t) => (t > 400 && t < 460 ? 5 : 1) },
    /times slower\. From about .* for (59|6\d)\.\d s/,
  ],
  ["a slow drift", { slowing: (t) => 1 + t / 120 }, /^POST \/embed got [23](\.\d)? times slower/],
  [
    "more traffic that slows it",
    { slowing: later(6), rate: (t) => 20 * later(4)(t) },
    /slower under more traffic\..* went from 20 to (79|80)/,
  ],
  ["more traffic that does not", { rate: (t) => 20 * later(4)(t) }, null],
  ["one that gets quicker", { slowing: later(0.1) }, null],
])("%s is judged rightly", async (_, options, says) => {
  const { findings, checks } = await reportOf(serverOf(scratchDir(), options));
  expect(findings.map(({ title, evidence }) => `${title}. ${evidence}`)).toEqual(
    says ? [expect.stringMatching(says)] : [],
  );
  expect(checks.find(({ name }) => name === "slowerRequests").result).toBe(says ? "found" : "clear");
});

test("one slow worker of four shows in the whole, whose quantiles are those of all their requests", async () => {
  const folder = scratchDir();
  for (const worker of [1, 2, 3, 4]) {
    const seconds = (t) => (worker === 3 && t > 300 ? 0.5 : worker / 100);
    generateServerRun(folder, { seconds: 600, worker, routes: { "GET /": { rate: () => 5, seconds } } });
  }
  const { findings, requests } = await reportOf(folder);
  expect(findings).toMatchObject([{ kind: "slowerRequests", where: { startSeconds: expect.closeTo(300, -1) } }]);
  expect(requests).toMatchObject({
    count: 12_000,
    p50Seconds: expect.closeTo(0.02, 3),
    p95Seconds: expect.closeTo(0.5, 2),
  });
});

test.each([
  [1, ["100% of the requests to GET /rare failed"]],
  [0.2, []],
])("a rare route that fails with a chance of %d gives %j", async (chance, titles) => {
  const [random, seconds] = [seededRandom(1), () => 0.01];
  const routes = {
    "GET /": { rate: () => 99, seconds },
    "GET /rare": { rate: () => 1, seconds, hasFailed: () => random() < chance },
  };
  const { findings } = await reportOf(generateServerRun(scratchDir(), { seconds: 60, routes }));
  expect(findings.map(({ title }) => title)).toEqual(titles);
});

describeInBrowser("a month of a server", (open) => {
  test("stays within its limit, and its page leads with the requests and to a bad ten minutes", async () => {
    const [bad, limitBytes] = [23.4 * DAY, 40 * 2 ** 20];
    const slowing = (t) => (t > bad && t < bad + 600 ? 15 : 1);
    const folder = serverOf(scratchDir(), { seconds: 30 * DAY, rate: () => 2, slowing, limitBytes });
    expect(statSync(join(folder, "rank-0.jsonl")).size).toBeLessThan(limitBytes);
    const { requests } = JSON.parse((await cli(["report", "--json", folder])).stdout);
    expect(requests.routes[0].count).toBe(2 * 30 * DAY);
    expect(Math.abs(requests.routes[0].p50Seconds / 0.02 - 1)).toBeLessThan(0.04);

    const page = await open(join(folder, "report.html"));
    expect((await page.locator(".row .title").allTextContents()).slice(0, 3)).toEqual([
      "Requests a second",
      "Latency",
      "p95 by route",
    ]);
    const link = page.getByRole("link", { name: /^Slowest requests/ });
    const at = Number(new URLSearchParams((await link.getAttribute("href")).slice(1)).get("at"));
    expect(Math.abs(at - bad - 300)).toBeLessThan(1800);
    await follow(page, link);
    expect(Number.parseFloat((await valuesOf(page, "Latency"))[2])).toBeGreaterThan(300);
  });
});
