import { joinCluster } from "tensorglass";
import { expect, onTestFinished, vi } from "vitest";
import { freePort, serverProgram, startServer } from "../../scripts/valkey.mjs";
import { recordingLogger } from "./logger.js";
import { resultOf, scenarioArgs, start } from "./process.js";
import { describeWith } from "./tools.js";

export const describeWithServer = (title, body) => describeWith("valkey-server", serverProgram, title, body);

export async function server(port = undefined, ...flags) {
  const started = await startServer(port ?? (await freePort()), ...flags);
  onTestFinished(started.kill);
  return started;
}

/** A rank in this process, with its log as `lines`. */
export async function join(url, rank, worldSize, options = {}) {
  const logger = recordingLogger();
  const cluster = await joinCluster({ url, rank, worldSize, runId: "test", timeoutMs: 20_000, logger, ...options });
  onTestFinished(() => cluster.close());
  return Object.assign(cluster, { logger, lines: logger.lines });
}

export const range = (length) => Array.from({ length }, (_, index) => index);
export const all = (ranks, operation) => Promise.all(ranks.map(operation));
export const soon = { timeoutMs: 200 };

/** Waits until each rank has said this many times that gathering has resumed. */
export const resumed = (ranks, count) =>
  vi.waitFor(() => expect(ranks.map(({ lines }) => lines.info.length)).toEqual(ranks.map(() => count)), 20_000);

export const joinAll = (url, worldSize, options) =>
  Promise.all(range(worldSize).map((rank) => join(url, rank, worldSize, options)));

/** Each rank is a process, told who it is as torchrun would. */
export function startRanks(url, worldSize, body, { input = null, envOf = () => ({}) } = {}) {
  return range(worldSize).map((rank) => {
    const env = { RANK: rank, WORLD_SIZE: worldSize, TENSORGLASS_URL: url, ...envOf(rank) };
    const started = start(process.execPath, scenarioArgs(body, input), { env });
    onTestFinished(() => void started.child.kill("SIGKILL"));
    return started;
  });
}

export const resultsOf = (ranks) => Promise.all(ranks.map(({ done }) => done.then(resultOf)));
