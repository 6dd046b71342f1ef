// Has the addon sample this thread's stacks, for all its profilers that want them. The addon writes them to the run by
// itself. What is left for JavaScript is to say where the sampled places lie in the sources, which only the job knows.

import { every } from "../../base/clock.js";
import { undoAll } from "../../base/intercept.js";
import type { Undo } from "../../base/listeners.js";
import { scriptRulesOf } from "../../base/sources/file-origins.js";
import { ownRoot } from "../../base/sources/own-root.js";
import { mappedSourceOf, type RawSite, unmappedSourceOf } from "../../format/stacks/raw-stacks.js";
import { native } from "../addon/load.js";
import type { NativeStackSampler } from "../addon/stack-types.js";
import type { Recording } from "../recording/recording.js";
import { offerToWrite } from "../recording/thread-writers.js";
import type { OpenSections } from "../sections/open-sections.js";
import { yieldToJobsProfilers } from "./jobs-profilers.js";
import { PlacedSink } from "./stack-places.js";
import { describeUntestedV8 } from "./tested-v8.js";

const PERIOD_VARIABLE = "TENSORGLASS_STACK_INTERVAL_MS";
const DEFAULT_PERIOD_MS = 10;

let thread: { sampler: NativeStackSampler; root: string; users: number; stopTimer: Undo } | null = null;

/** Gives the reason where it cannot. */
function startSampler(): NonNullable<typeof thread> | string {
  const [root, untested, { addon, error }] = [ownRoot(), describeUntestedV8(), native()];
  if (untested) return untested;
  if (!root) return "tensorglass is part of a bundle that has no source map. Keep it external";
  if (!addon) return `the addon takes them. ${error.replace(/\.$/, "")}`;
  yieldToJobsProfilers();
  const askedMs = Number(process.env[PERIOD_VARIABLE]);
  const periodMs = Math.max(1, askedMs || DEFAULT_PERIOD_MS);
  const sampler = addon.createStackSampler(scriptRulesOf(root), periodMs / 1000, !askedMs);
  if (!sampler) return "this Node lacks a function that it needs, or could not start a thread";
  return { sampler, root, users: 0, stopTimer: every(1000, yieldToJobsProfilers) };
}

function recordStacks(sampler: NativeStackSampler, root: string, recording: Recording): Undo {
  const sink = new PlacedSink(sampler, recording.writer);
  let wasChosen = false;
  const setChosen = (isChosen: boolean) => {
    wasChosen ||= isChosen;
    sink.native.setActive(isChosen);
  };
  const writeSources = () => {
    if (!wasChosen) return;
    const { sites } = JSON.parse(sink.native.newSites()) as { sites: RawSite[] };
    const ofUser = sites.filter((site) => unmappedSourceOf(site, root).kind === "user");
    if (ofUser.length > 0)
      recording.write("sources", { sites: ofUser.map((site) => ({ id: site.id, ...mappedSourceOf(site, root) })) });
  };
  const withdraw = offerToWrite("stacks", { isPreferred: recording.hasOwnFolder, setChosen });
  const stopWriting = recording.writingStatus.add(writeSources);
  return () => {
    stopWriting();
    withdraw();
    writeSources();
    sink.close();
  };
}

/** One profiler's share of the samples. */
export class StackSubscription {
  /** Why no stacks are sampled. */
  readonly startError: string | null = null;
  #ownSink: PlacedSink | null = null;
  readonly #untaken: string[] = [];
  readonly #undos: Undo[] = [];

  /** `owner` is what the profiler's edges name. Without one, samples only go to the run's file. */
  constructor(owner: OpenSections | null, recording: Recording | null) {
    const started = thread ?? startSampler();
    if (typeof started === "string") {
      this.startError = `Stacks are not sampled, so no time is given to functions: ${started}.`;
      return;
    }
    thread = started;
    started.users++;
    this.#undos.push(() => {
      if (--started.users > 0) return;
      started.stopTimer();
      started.sampler.stop();
      thread = null;
    });
    if (recording) this.#undos.push(recordStacks(started.sampler, started.root, recording));
    if (owner) this.#keepSums(new PlacedSink(started.sampler, null, owner));
  }

  /** The `sampled` records of the profiler's own sections since the last call. */
  take(): string[] {
    return this.#ownSink ? [this.#ownSink.native.take()] : this.#untaken.splice(0);
  }

  stop(): void {
    undoAll(this.#undos);
  }

  #keepSums(sink: PlacedSink): void {
    this.#ownSink = sink;
    sink.native.setActive(true);
    this.#undos.push(() => {
      sink.native.setActive(false);
      this.#untaken.push(sink.native.take());
      this.#ownSink = null;
      sink.close();
    });
  }
}
