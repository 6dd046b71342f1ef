// What tensorglass needs from a machine-learning framework. Only the adapter under tfjs/ knows how.

/** A tfjs tensor fits. */
export interface TensorLike {
  readonly shape: readonly number[];
  readonly dtype: string;
  readonly size: number;
}

export interface FrameworkInfo {
  name: string;
  /** Null until the first tensor is made. */
  backend: string | null;
  onGpu: boolean;
}

/** Keeps `cells[0]` at the bytes of live tensors, and raises `cells[1]` to their peak. NaN with no framework. */
export interface TensorWatch {
  /** Why the bytes are only an upper bound; null where they are exact. */
  readonly caveat: string | null;
  readonly onGpu: boolean;
  release(): void;
}

export interface Framework {
  /** Null until the job has loaded it. */
  describe(): FrameworkInfo | null;
  watchTensors(cells: Float64Array): TensorWatch;
}
