// What the option `kernels: "sample"` turns on: it joins CUPTI for a few steps, leaves it, and comes back ever less often.

import { nowMs } from "../../base/clock.js";
import type { Undo } from "../../base/listeners.js";
import { type KernelData, untraced } from "../../figures/kernel-profile.js";
import { isModelRunName } from "../../format/format.js";
import type { Addon } from "../addon/addon.js";
import { native } from "../addon/load.js";
import { findCupti } from "../devices/cupti.js";
import { describeFault } from "../devices/driver-faults.js";
import { type OpenSections, placeIn } from "../sections/open-sections.js";
import type { Path } from "../sections/paths.js";
import type { Span } from "../sections/span.js";
import { threadEdges } from "../sections/thread-edges.js";
import { judgeMoment } from "./idle-gpu-moment.js";
import type { KernelSource } from "./kernel-watch.js";
import { type PathRepeats, RepeatCounts } from "./repeat-counts.js";
import { SectionAccount, type TracedOperation } from "./section-account.js";
import { addWindow, scaleUp } from "./window-sums.js";

const WARM_UP_STEPS = 20;
const [WINDOW_STEPS, WINDOW_SECONDS] = [10, 0.25];
const RETRY_SECONDS = 0.05;
// The pause after a window is this many times its cost, and at least this share of the time so far.
const [PAUSE_PER_COST, PAUSE_SHARE] = [250, 0.25];
// A kind of step that has not been traced yet waits only until it has taken this many times that cost.
const FIRST_PAUSE_PER_COST = 25;
// What tracing has cost small kernels on an H100. A window is too short to measure its own.
const TRACED_SLOWDOWN = 0.35;
const NO_WINDOW = `Sampling needs a section that repeats ${WARM_UP_STEPS + WINDOW_STEPS} times, such as the steps that fitCallback adds. Full tracing also takes shorter jobs.`;

const isUnitOfWork = ({ isStep, name }: Path) => isStep || isModelRunName(name) || /^predict( \(|$)/.test(name);
const repeatsAround = ({ parent }: Path): boolean =>
  parent !== null && (parent.begun >= WARM_UP_STEPS / 2 || repeatsAround(parent));
const withOuter = (path: Path | null): Path[] => (path?.parent ? [path, ...withOuter(path.parent)] : []);
const nowSeconds = () => nowMs() / 1000;

interface Window {
  account: SectionAccount;
  /** The section whose repeats are its steps. */
  step: PathRepeats;
  /** Those that were open as it began. */
  around: Path[];
  startSeconds: number;
  joinSeconds: number;
}

export class KernelSampler implements KernelSource {
  readonly startError: string | null;
  readonly #library: string | null;
  readonly #stopFollowing: Undo | undefined;
  readonly #startSeconds = nowSeconds();
  readonly #repeats = new RepeatCounts();
  /** The sections with which windows have begun. */
  readonly #steps = new Set<PathRepeats>();
  #unitCount = 0;
  #window: Window | null = null;
  #retrySeconds = 0;
  #dueSeconds = 0;
  #costSeconds = 0;
  #sum: KernelData | null = null;
  #operations: TracedOperation[] = [];
  #whyNoneYet = NO_WINDOW;
  /** Why sampling has ended before the job. */
  #error: string | null = null;
  #final: KernelData | null = null;

  /** With no `owner`, it follows the sections of all the thread's profilers. */
  constructor(
    private readonly owner: OpenSections | undefined,
    private readonly waitForDevice: () => boolean,
  ) {
    ({ library: this.#library, error: this.startError } = findCupti());
    if (this.startError) return;
    this.#stopFollowing = threadEdges.add((span, isBegin, edgeOwner) => {
      if (!owner || edgeOwner === owner) this.#atEdge(span, isBegin);
    });
  }

  async drain(): Promise<void> {}

  drainNow(): void {}

  read(): KernelData {
    if (this.#final) return this.#final;
    if (!this.#sum) return untraced(this.startError ?? this.#error ?? this.#whyNoneYet);
    return scaleUp(
      { ...this.#sum, error: this.#error },
      this.#repeats,
      [...this.#steps].filter(({ traced }) => traced.count > 0),
    );
  }

  takeOperations(): TracedOperation[] {
    return this.#operations.splice(0);
  }

  stop(): void {
    if (this.#final) return;
    if (this.#window) this.#endIf(this.#leave(this.#window, "stop"));
    this.#stopFollowing?.();
    this.#final = this.read();
  }

  #atEdge(span: Span, isBegin: boolean): void {
    const window = this.#window;
    window?.account.cut(placeIn(this.owner), this.#sum === null, span.isDiscarded);
    if (isBegin || span.isDiscarded) return;
    const repeats = this.#repeats.add(span, window !== null);
    const isStep = this.#isStep(repeats);
    if (!window) {
      if (isStep && this.#isDue(repeats)) this.#endIf(this.#join(repeats));
      return;
    }
    const [seconds, { all, inWindow }] = [nowSeconds() - window.startSeconds, window.step];
    if (repeats === window.step && (inWindow.count >= WINDOW_STEPS || seconds >= WINDOW_SECONDS))
      this.#endIf(this.#leave(window, "whole"));
    // The job has turned to other work, which must not be traced for good.
    else if (repeats !== window.step && seconds > 2 * (WINDOW_SECONDS + all.seconds / all.count))
      this.#endIf(this.#leave(window, "overdue"));
  }

  /** A training step, a prediction or a model's run; or else the outermost section that repeats without those. */
  #isStep(repeats: PathRepeats): boolean {
    const isUnit = isUnitOfWork(repeats.path);
    if (isUnit) this.#unitCount++;
    const hasUnits = repeats.unitsAtLastEnd !== this.#unitCount;
    repeats.unitsAtLastEnd = this.#unitCount;
    return repeats.all.count >= WARM_UP_STEPS && (isUnit || !(hasUnits || repeatsAround(repeats.path)));
  }

  #isDue(step: PathRepeats): boolean {
    const now = nowSeconds();
    const isNew =
      step.traced.count === 0 && !this.#steps.has(step) && step.all.seconds >= FIRST_PAUSE_PER_COST * this.#costSeconds;
    return now >= this.#retrySeconds && (isNew || now >= this.#dueSeconds);
  }

  /** Gives the reason where sampling must end. */
  #join(step: PathRepeats): string | null {
    const moment = judgeMoment(this.waitForDevice);
    if (moment.is === "unsafe") return moment.reason;
    if (moment.is === "early") {
      this.#whyNoneYet = moment.reason;
      this.#retrySeconds = nowSeconds() + RETRY_SECONDS;
      return null;
    }
    const before = nowSeconds();
    const joined = (native().addon as Addon).joinCupti(this.#library as string);
    if ("code" in joined) return describeFault(joined);
    const account = new SectionAccount(joined);
    const place = placeIn(this.owner);
    account.cut(place, this.#sum === null);
    const around = [...withOuter(place), ...withOuter(step.path.parent)];
    this.#window = { account, step, around, startSeconds: nowSeconds(), joinSeconds: nowSeconds() - before };
    this.#steps.add(step);
    this.#whyNoneYet = NO_WINDOW;
    return null;
  }

  /** Only a window of whole steps counts. Gives the reason where sampling must end. */
  #leave(window: Window, cause: "whole" | "overdue" | "stop"): string | null {
    const before = nowSeconds();
    const moment = judgeMoment(this.waitForDevice);
    // A library has been loaded meanwhile, and the next step will know which.
    if (moment.is === "early" && cause !== "stop") return null;
    this.#window = null;
    if (moment.is !== "safe") {
      window.account.native.close();
      return `${moment.reason} CUPTI cannot be left safely, so its cost stays.`;
    }
    const fault = window.account.native.leave();
    if (fault) return describeFault(fault);
    this.#repeats.endWindow(cause === "whole" ? [...window.around, ...withOuter(placeIn(this.owner))] : null);
    if (cause === "whole") {
      if (!this.#sum) this.#operations = window.account.takeOperations();
      this.#sum = addWindow(this.#sum, window.account.read());
    }
    this.#costSeconds = window.joinSeconds + TRACED_SLOWDOWN * (before - window.startSeconds) + nowSeconds() - before;
    this.#dueSeconds =
      before + Math.max(PAUSE_PER_COST * this.#costSeconds, PAUSE_SHARE * (before - this.#startSeconds));
    return null;
  }

  #endIf(reason: string | null): void {
    if (reason === null) return;
    this.#error = reason;
    this.#stopFollowing?.();
  }
}
