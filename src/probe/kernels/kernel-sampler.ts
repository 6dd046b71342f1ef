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
import { SectionAccount, type TracedOperation } from "./section-account.js";
import { UntracedLengths } from "./untraced-lengths.js";
import { addWindow, scaleUp } from "./window-sums.js";

const WARM_UP_STEPS = 10;
const [WINDOW_STEPS, WINDOW_SECONDS] = [10, 0.25];
const RETRY_SECONDS = 0.05;
// The pause after a window is this many times its cost, and at least this share of the time so far.
const [PAUSE_PER_COST, PAUSE_SHARE] = [250, 0.25];
// What tracing has cost small kernels on an H100. A window is too short to measure its own.
const TRACED_SLOWDOWN = 0.35;
const TOO_FEW = `No section was repeated more than ${2 * WARM_UP_STEPS} times.`;

const isUnitOfWork = ({ isStep, name }: Path) => isStep || isModelRunName(name);
const repeatsAround = ({ parent }: Path): boolean =>
  parent !== null && (parent.begun >= WARM_UP_STEPS || repeatsAround(parent));
const nowSeconds = () => nowMs() / 1000;

interface Window {
  account: SectionAccount;
  startSeconds: number;
  joinSeconds: number;
  steps: number;
}

export class KernelSampler implements KernelSource {
  readonly startError: string | null;
  readonly #library: string | null;
  readonly #stopFollowing: Undo | undefined;
  readonly #startSeconds = nowSeconds();
  readonly #lengths = new UntracedLengths();
  /** The section whose repeats are the steps. It is chosen anew until the first window. */
  #step: Path | null = null;
  #window: Window | null = null;
  #dueSeconds = 0;
  #sum: KernelData | null = null;
  #tracedSteps = 0;
  /** A section lies around the steps, so no traced time is outside all. */
  #isEnclosed = false;
  #operations: TracedOperation[] = [];
  #whyNoneYet = TOO_FEW;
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
    const [sum, step] = [this.#sum, this.#step];
    if (!sum || !step) return untraced(this.startError ?? this.#error ?? this.#whyNoneYet);
    const sampled = { path: step.text, tracedSteps: this.#tracedSteps, steps: step.begun };
    return scaleUp({ ...sum, error: this.#error }, sampled, (path) =>
      path === null && this.#isEnclosed ? 0 : this.#lengths.untracedSecondsOf(path),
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
    const { path } = span;
    if (!window && !this.#sum) this.#consider(path);
    const isStep = path === this.#step;
    this.#lengths.add(span, isStep);
    if (!window) {
      if (isStep && path.begun >= 2 * WARM_UP_STEPS && nowSeconds() >= this.#dueSeconds) this.#endIf(this.#join(path));
      return;
    }
    const seconds = nowSeconds() - window.startSeconds;
    if (isStep && (++window.steps >= WINDOW_STEPS || seconds >= WINDOW_SECONDS))
      this.#endIf(this.#leave(window, "whole"));
    // The job has turned to other work, which must not be traced for good.
    else if (seconds > 2 * (WINDOW_SECONDS + this.#lengths.stepSeconds)) this.#endIf(this.#leave(window, "overdue"));
  }

  /** A training step or a model's run, or else the outermost section that repeats. */
  #consider(path: Path): void {
    const known = this.#step;
    if (path.begun < WARM_UP_STEPS || path === known || (known && isUnitOfWork(known))) return;
    if (!isUnitOfWork(path) && (repeatsAround(path) || (known && known.depth <= path.depth))) return;
    this.#step = path;
    this.#lengths.restart();
  }

  /** Gives the reason where sampling must end. */
  #join(step: Path): string | null {
    const moment = judgeMoment(this.waitForDevice);
    if (moment.is === "unsafe") return moment.reason;
    if (moment.is === "early") {
      this.#whyNoneYet = moment.reason;
      this.#dueSeconds = nowSeconds() + RETRY_SECONDS;
      return null;
    }
    const before = nowSeconds();
    const joined = (native().addon as Addon).joinCupti(this.#library as string);
    if ("code" in joined) return describeFault(joined);
    const account = new SectionAccount(joined);
    account.cut(placeIn(this.owner), this.#sum === null);
    this.#window = { account, startSeconds: nowSeconds(), joinSeconds: nowSeconds() - before, steps: 0 };
    this.#whyNoneYet = "The job ended before the first traced steps did.";
    this.#isEnclosed = step.depth > 0 && !repeatsAround(step);
    this.#lengths.beginWindow();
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
    this.#lengths.endWindow(cause === "whole");
    if (cause === "whole") {
      if (!this.#sum) this.#operations = window.account.takeOperations();
      this.#sum = addWindow(this.#sum, window.account.read());
      this.#tracedSteps += window.steps;
    }
    const cost = window.joinSeconds + TRACED_SLOWDOWN * (before - window.startSeconds) + nowSeconds() - before;
    this.#dueSeconds = before + Math.max(PAUSE_PER_COST * cost, PAUSE_SHARE * (before - this.#startSeconds));
    return null;
  }

  #endIf(reason: string | null): void {
    if (reason === null) return;
    this.#error = reason;
    this.#stopFollowing?.();
  }
}
