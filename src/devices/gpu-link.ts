// Connects a sampler to its GPUs, now or whenever a slow driver has opened, and says what is wrong.

import { type Fault, type NativeSampler, native } from "../addon/addon.js";
import { type Warn, warnOnce } from "../base/logger.js";
import { chooseDevices, type DeviceRequest, type GpuInfo } from "./choose-devices.js";
import { describeFault, describeHang } from "./faults.js";

const PATIENCE_SECONDS = 0.9;
// Without persistence mode, opening the driver of a machine with eight cards takes seconds.
const PATIENCE_WHEN_REQUIRED_SECONDS = 10;
const RETRY_MS = 250;
const FIRST_SAMPLE_SECONDS = 0.05;
const FIRST_SLOW_SAMPLE_SECONDS = 0.002;

// What is wrong with the machine is said once per process, however many profilers start.
const saidOnConsole = new Set<string>();

export class GpuLink {
  devices: GpuInfo[] = [];
  readonly #sampler: NativeSampler;
  readonly #request: DeviceRequest;
  readonly #warn: Warn;
  readonly #warnOfMachine: Warn;
  #opening = true;
  #startError: string | null = null;
  #retry: NodeJS.Timeout | undefined;

  /** With no `warn`, the console is told. */
  constructor(sampler: NativeSampler, request: DeviceRequest, required: boolean, warn: Warn | undefined) {
    this.#sampler = sampler;
    this.#request = request;
    this.#warn = warn ?? warnOnce(console);
    this.#warnOfMachine = warn ?? warnOnce(console, saidOnConsole);
    this.#connect(required ? PATIENCE_WHEN_REQUIRED_SECONDS : PATIENCE_SECONDS);
    sampler.refresh(FIRST_SAMPLE_SECONDS, FIRST_SLOW_SAMPLE_SECONDS);
    if (this.#opening) this.#retry = setInterval(() => this.poll(), RETRY_MS).unref();
  }

  poll(): void {
    if (this.#opening) this.#connect(0);
  }

  close(): void {
    this.#opening = false;
    clearInterval(this.#retry);
  }

  /** Null when all is well. A call that has run for `hungSeconds` counts as hung. */
  error(lost: (Fault | null)[], hungSeconds: number): string | null {
    if (this.#startError) return this.#startError;
    const losses = this.devices.flatMap(({ name, uuid }, gpu) => {
      const fault = lost[gpu];
      return fault ? [`${name} (${uuid}) was lost, and its figures end there. ${describeFault(fault)}`] : [];
    });
    const pending = native().addon?.pendingCall();
    const hang = pending && pending.seconds > hungSeconds ? [describeHang(pending.call)] : [];
    return [...losses, ...hang].join(" ") || null;
  }

  report(error: string): void {
    if (error === this.#startError) this.#warnOfMachine(error, `No GPU figures. ${error}`);
    else this.#warn(error, error);
  }

  #connect(patienceSeconds: number): void {
    const { addon, error } = native();
    const inventory = addon?.inventory(patienceSeconds);
    if (addon && !inventory) {
      this.#startError ??= `${describeHang(addon.pendingCall()?.call ?? "open it")} GPU figures begin if it does.`;
      return;
    }
    this.close();
    const choice = inventory && chooseDevices(inventory, this.#request);
    this.#startError = choice ? choice.error : error;
    if (choice?.warning) this.#warnOfMachine(choice.warning, choice.warning);
    if (!choice || choice.error) return;
    this.#sampler.attach(choice.targets);
    this.devices = choice.devices;
  }
}
