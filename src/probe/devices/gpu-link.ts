// Connects a sampler to its GPUs, now or whenever a slow driver has opened, and says what is wrong.

import { every } from "../../base/clock.js";
import { Listeners } from "../../base/listeners.js";
import { type Warn, warnOnce } from "../../base/logger.js";
import type { GpuInfo } from "../../figures/summary.js";
import type { Fault, Inventory } from "../addon/addon.js";
import { native } from "../addon/load.js";
import type { Sampler } from "../addon/sampler.js";
import { chooseDevices, type DeviceRequest, orderNeedsCuda } from "./choose-devices.js";
import { describeFault, describeHang, describeSlowStart } from "./driver-faults.js";

const PATIENCE_SECONDS = 0.9;
// Without persistence mode, opening the driver of a machine with eight cards takes seconds.
const PATIENCE_WHEN_REQUIRED_SECONDS = 10;
/** A start that takes longer is a hang. */
export const LONGEST_START_SECONDS = 30;
const HUNG_START_SECONDS = 1;
const RETRY_MS = 250;
const FIRST_SAMPLE_SECONDS = 0.05;
const FIRST_SLOW_SAMPLE_SECONDS = 0.002;

// What is wrong with the machine is said once per process, however many profilers start.
const saidOnConsole = new Set<string>();
let isExitGuarded = false;

export interface LinkOptions {
  request: DeviceRequest;
  required: boolean;
  /** Warnings go to the console where this is undefined. */
  warn: Warn | undefined;
  /** False where a report will say it anyway. */
  warnsOfNoGpu: boolean;
}

export class GpuLink {
  devices: GpuInfo[] = [];
  /** Why another card is watched than the local rank's. */
  advice: string | null = null;
  /** Told just before the sampler turns from the GPUs that it has to others. */
  readonly replacing = new Listeners();
  readonly warn: Warn;

  readonly #warnOfMachine: Warn;
  #inventory: Inventory | null = null;
  #frameworkOnGpu: boolean;
  #opening = true;
  #knewCuda = false;
  #startError: string | null = null;
  #stopRetrying: (() => void) | undefined;

  constructor(
    private readonly sampler: Sampler,
    private readonly options: LinkOptions,
    frameworkOnGpu: boolean,
    onOpened: () => void,
  ) {
    this.#frameworkOnGpu = frameworkOnGpu;
    this.warn = options.warn ?? warnOnce(console);
    this.#warnOfMachine = options.warn ?? warnOnce(console, saidOnConsole);
    this.#open(options.required ? PATIENCE_WHEN_REQUIRED_SECONDS : PATIENCE_SECONDS);
    if (!this.#inventory) sampler.refresh(FIRST_SAMPLE_SECONDS, FIRST_SLOW_SAMPLE_SECONDS);
    if (!this.#opening) return;
    // CUDA's teardown must not run beside its start.
    const finishOpening = () => native().addon?.inventory(PATIENCE_SECONDS, true);
    if (!isExitGuarded) process.once("exit", finishOpening);
    isExitGuarded = true;
    this.#stopRetrying = every(RETRY_MS, () => native().addon?.inventory(0, false) && onOpened());
  }

  /** Takes up a driver that has opened, and follows a framework that has turned out to run on the GPU. */
  update(frameworkOnGpu: boolean): void {
    const hasMoved = frameworkOnGpu && !this.#frameworkOnGpu;
    this.#frameworkOnGpu ||= frameworkOnGpu;
    if (this.#opening) this.#open(0);
    else if (hasMoved && this.#inventory) this.#choose(this.#inventory);
  }

  close(): void {
    this.#opening = false;
    this.#stopRetrying?.();
  }

  /** Null when all is well. A call that has run for `hungSeconds` counts as hung. */
  error(lost: (Fault | null)[], hungSeconds: number): string | null {
    if (this.#startError) return this.#startError;
    const losses = this.devices.flatMap(({ name, uuid }, gpu) => {
      const fault = lost[gpu];
      return fault ? [`${name} (${uuid}) was lost, and its figures end there. ${describeFault(fault)}`] : [];
    });
    const pending = native().addon?.pendingCall();
    const isStarting = this.#opening && pending != null && pending.seconds < LONGEST_START_SECONDS;
    const describe = isStarting ? describeSlowStart : describeHang;
    const hang =
      pending && pending.seconds > (isStarting ? HUNG_START_SECONDS : hungSeconds) ? [describe(pending.call)] : [];
    return [...losses, ...hang].join(" ") || null;
  }

  /** Warns of a result of `error`, once. */
  report(error: string): void {
    // While only CUDA is starting, the cards are read already.
    if (!this.#startError && this.#opening) return;
    if (!this.#startError) this.warn(error, error);
    else if (!this.options.warnsOfNoGpu) return;
    else if (this.#opening) this.#warnOfMachine("starting", `No GPU figures yet. ${error}`);
    else this.#warnOfMachine(error, `No GPU figures. ${error}`);
  }

  #open(patienceSeconds: number): void {
    const { addon, error } = native();
    // CUDA takes a quarter of a second to start. Only the order of cards that differ is worth waiting for.
    const early = addon?.inventory(patienceSeconds, this.options.required) ?? null;
    const needsCuda = early && orderNeedsCuda(early, this.options.request);
    const found = needsCuda ? addon?.inventory(patienceSeconds, true) : early;
    this.#inventory = found && (found.isCudaOpen || !needsCuda) ? found : null;
    if (addon && !this.#inventory) {
      const { call, seconds } = addon.pendingCall() ?? { call: "open it", seconds: 0 };
      const cause = seconds < LONGEST_START_SECONDS ? describeSlowStart(call) : describeHang(call);
      this.#startError = `${cause} GPU figures begin when it answers.`;
      return;
    }
    if (this.#inventory?.isCudaOpen !== false) this.close();
    if (this.#inventory) this.#choose(this.#inventory);
    else this.#startError = error;
  }

  #choose(inventory: Inventory): void {
    const { devices, targets, error, warning, advice } = chooseDevices(
      inventory,
      this.options.request,
      this.#frameworkOnGpu,
    );
    this.#startError = error;
    this.advice = advice;
    for (const message of [warning, advice]) if (message) this.#warnOfMachine(message, message);
    const isNew = devices.some(
      ({ uuid, index }, gpu) => uuid !== this.devices[gpu]?.uuid || index !== this.devices[gpu].index,
    );
    const hasCudaOpened = inventory.isCudaOpen && !this.#knewCuda;
    this.#knewCuda = inventory.isCudaOpen;
    if (!isNew && !error && !hasCudaOpened) return;
    if (isNew) {
      if (this.devices.length > 0) this.replacing.emit();
      this.sampler.attach(targets);
      this.devices = devices;
    }
    this.sampler.refresh(FIRST_SAMPLE_SECONDS, FIRST_SLOW_SAMPLE_SECONDS);
  }
}
