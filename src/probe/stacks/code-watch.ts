// What the option `stacks` turns on for one profiler: sampled stacks, and for its run the reads and uploads of tensors.

import { Listeners, type Undo } from "../../base/listeners.js";
import { frameworks } from "../adapters/frameworks.js";
import { hasAutomaticRecorder } from "../recording/recorders.js";
import type { Recording } from "../recording/recording.js";
import type { OpenSections } from "../sections/open-sections.js";
import { rationedCapture } from "./call-site.js";
import { StackSubscription } from "./stack-sampler.js";
import { TransferTotals } from "./transfer-totals.js";

const affordableSite = rationedCapture(0.0005);
const RECORDED_TRANSFERS = 12;

export class CodeWatch {
  readonly stacks: StackSubscription;
  /** Told of each read or upload, which may be our only turn in a loop that has no sections. */
  readonly transferred = new Listeners();
  readonly #stopTransfers: Undo | undefined;

  /** `owner` is what the profiler's section edges name. */
  constructor(owner: OpenSections, recording: Recording | null, isAutomatic: boolean) {
    this.stacks = new StackSubscription(isAutomatic ? null : owner, recording);
    if (!recording) return;
    // The automatic profiler has the transfers of the whole thread.
    const transfers = isAutomatic || !hasAutomaticRecorder() ? new TransferTotals(affordableSite) : null;
    if (transfers) {
      this.#stopTransfers = frameworks.watchTransfers((transfer) => {
        this.transferred.emit();
        return transfers.add(transfer);
      });
    }
    recording.closing.add(() => this.stacks.stop());
    recording.writingStatus.add((status) => {
      status.transfers = transfers?.rows().slice(0, RECORDED_TRANSFERS);
      status.stacksError = this.stacks.startError ?? undefined;
    });
  }

  stop(): void {
    this.stacks.stop();
    this.#stopTransfers?.();
  }
}
