// What a loop knows of its training or its testing so far.

export interface Metric {
  readonly last: number;
  /** Over the steps of this epoch or test, weighted by their sizes. */
  readonly accumulated: number;
  /** Not published step by step. */
  readonly epochOnly: boolean;
  /** Whether the latest step logged it. */
  readonly inLastStep: boolean;
}

/** Since training began. */
export interface Timer {
  readonly count: number;
  readonly lastSeconds: number;
  readonly meanSeconds: number;
  readonly totalSeconds: number;
}

/** Of training or of testing. All but `step` and `timers` start afresh with each epoch or test. */
export interface PhaseState {
  /** Steps ended so far, in all epochs. */
  readonly step: number;
  readonly stepInEpoch: number;
  readonly stepsPerEpoch: number | null;
  readonly metrics: ReadonlyMap<string, Metric>;
  /** `step`, `data`, and your own. */
  readonly timers: ReadonlyMap<string, Timer>;
  /** Over the steps and the waits for data. Null where no step gave its `size`, or its `tokens`. */
  readonly samplesPerSecond: number | null;
  readonly tokensPerSecond: number | null;
}
