// Profiles a model in a session of its own.
import { nowMs } from "../../../../base/clock.js";
import { messageOf } from "../../../../base/errors.js";
import { printable } from "../../../../base/printable.js";
import { isOnGpu, providersOf } from "../providers.js";
import { readModelFile } from "./model-file.js";
import { ProfileFile } from "./profile-file.js";
import type { LaunchTrace, OnnxRequest, ProfiledRuns, StartLaunchTrace } from "./profile-types.js";

interface Session {
  run(feeds: object): Promise<Record<string, { dispose?(): void }>>;
  release(): Promise<void>;
  endProfiling(): void;
}

const MAX_TIMED_RUNS = 5;
const ENOUGH_MS = 1000;

async function attempt<T>(failure: string, step: () => T | Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (cause) {
    throw new Error(printable(`${failure}: ${messageOf(cause).trim()}`), { cause });
  }
}

async function runRepeatedly(session: Session, feeds: object, trace: LaunchTrace | null): Promise<void> {
  const run = async () => {
    trace?.beforeRun();
    const outputs = await session.run(feeds);
    trace?.afterRun();
    for (const output of Object.values(outputs)) output.dispose?.();
  };
  await run();
  const endMs = nowMs() + ENOUGH_MS;
  for (let count = 0; count < MAX_TIMED_RUNS && (count === 0 || nowMs() < endMs); count++) await run();
}

/** Gives the run of median length, of a few that follow one of warm-up. */
export async function profileInOwnSession(
  source: string | Uint8Array,
  { ort, feeds, sessionOptions = {} }: OnnxRequest,
  startTrace: StartLaunchTrace,
): Promise<ProfiledRuns> {
  const subject = typeof source === "string" ? `The model ${source}` : "The model";
  const modelFile = await attempt(`${subject} cannot be read`, () => readModelFile(source));
  const file = await attempt(`${subject} cannot be profiled`, () => new ProfileFile());
  const accelerator = providersOf({ ...sessionOptions }).find(isOnGpu) ?? null;
  const trace = accelerator ? startTrace() : null;
  let session: Session | undefined;
  try {
    const create = () => ort.InferenceSession.create(source as never, { ...sessionOptions, ...file.options } as never);
    const loaded = (await attempt(`${subject} does not load in ONNX Runtime`, create)) as Session;
    session = loaded;
    file.open();
    await attempt(`${subject} does not run on these feeds`, () => runRepeatedly(loaded, feeds, trace));
    loaded.endProfiling();
    const timed = (
      await attempt(`${subject} cannot be profiled`, () => modelFile.runsIn(file.read(), trace?.finish() ?? null))
    ).slice(1);
    const median = timed.sort((a, b) => a.seconds - b.seconds).splice((timed.length - 1) >> 1, 1);
    const { params, paramsReason } = modelFile;
    return {
      params,
      paramsReason,
      accelerator,
      runs: median,
      isWarm: true,
    };
  } finally {
    trace?.finish();
    await session?.release();
    file.close();
  }
}
