// The models that a process ran and the requests that it served, by thread.
import { groupBy } from "../../base/group-by.js";
import { unavailable } from "../../figures/figure.js";
import { runCountOf } from "../../format/format.js";
import type { RecordedModel, RecordedServing, RecordedUnreleased } from "../../format/records.js";
import type { FileState } from "./process-totals.js";
import type { StoredCalls } from "./stored-calls.js";

type OfThread<T> = T & { thread: number };

export interface Serving {
  models: OfThread<RecordedModel>[];
  requests: OfThread<NonNullable<RecordedServing["requests"]>>[];
  unreleased: OfThread<RecordedUnreleased>[];
  /** The single calls behind `models` and `requests`. */
  calls: OfThread<{ stored: StoredCalls }>[];
  /** Why a runtime that was loaded is not followed. */
  gaps: string[];
  /** Most of its models' work followed clients' messages, as over a WebSocket. */
  servesMessages: boolean;
  /** Of the copies of model files that were still piling up after half of their thread's runs. */
  lateCopyBytes: number;
}

const MIN_MESSAGE_SHARE = 0.5;

const SHARED_CARD =
  "Several threads or processes served requests, and each saw the energy of all. Divide the run's energy by the sum of their requests.";

function onRunsClock(model: RecordedModel, offsetSeconds: number): RecordedModel {
  const input = model.largestInput;
  return input ? { ...model, largestInput: { ...input, startSeconds: input.startSeconds + offsetSeconds } } : model;
}

export function servingOf(files: FileState[]): Serving {
  const withRecord = files
    .map(({ header, serving, calls, offsetSeconds }) => ({
      header,
      offsetSeconds,
      calls,
      serving: calls.complete(serving),
    }))
    .filter(({ serving }) => serving);
  // The automatic profiler has seen all that the job's own have.
  const records = groupBy(withRecord, ({ header }) => header.thread ?? 0)
    .flatMap((ofThread) => ofThread.find(({ header }) => header.automatic) ?? ofThread)
    .map(({ header, offsetSeconds, calls, serving }) => ({
      thread: header.thread ?? 0,
      stored: calls,
      offsetSeconds,
      ...(serving as RecordedServing),
    }));
  return {
    models: records.flatMap(({ thread, offsetSeconds, models }) =>
      models.map((model) => ({ ...onRunsClock(model, offsetSeconds), thread })),
    ),
    requests: records.flatMap(({ thread, requests }) => (requests ? { ...requests, thread } : [])),
    unreleased: records.flatMap(({ thread, leaks }) => leaks.map((leak) => ({ ...leak, thread }))),
    calls: records.map(({ thread, stored }) => ({ thread, stored })),
    gaps: records.flatMap(({ gap }) => gap ?? []),
    servesMessages: records.some(({ messageShare = 0 }) => messageShare >= MIN_MESSAGE_SHARE),
    lateCopyBytes: records.reduce(
      (sum, { fileCopies, models }) =>
        sum + (fileCopies && 2 * fileCopies.runs > runCountOf(models) ? fileCopies.bytes : 0),
      0,
    ),
  };
}

interface Server {
  serving: Serving;
  cards: { gpu: { uuid: string } }[];
}

/** Without an energy that other servers on the same card have counted too. */
export function requestsOf(process: Server, all: Server[]): Serving["requests"] {
  const uuids = new Set(process.cards.map(({ gpu }) => gpu.uuid));
  const onCard = all.filter(({ cards }) => cards.some(({ gpu }) => uuids.has(gpu.uuid)));
  const isShared = onCard.flatMap(({ serving }) => serving.requests).length > 1;
  return process.serving.requests.map((each) => (isShared ? { ...each, joulesEach: unavailable(SHARED_CARD) } : each));
}

/** Those whose inputs grew through most of their runs, as in generating one long text. Time and memory grow with that. */
export const withGrowingInputs = ({ models }: Serving) =>
  models.flatMap(({ name, runs, growingInputs }) =>
    growingInputs && 2 * growingInputs.runs > (runs?.count ?? 0) ? { name, ...growingInputs } : [],
  );

export const requestCountOf = ({ requests }: Serving) => requests.reduce((sum, { count }) => sum + count, 0);

export const isServer = ({ servesMessages, requests }: Serving) => servesMessages || requests.length > 0;

export const isRoute = ({ requests }: Serving, name: string | undefined) =>
  requests.some(({ routes }) => routes.some(({ route }) => route === name));
