// Times the reading back of tensors, and the making of tensors from values in JavaScript.

import { nowMs } from "../../../base/clock.js";
import { intercept, undoAll } from "../../../base/intercept.js";
import { Replacements } from "../../../base/replacements.js";
import type { TransferObserver, Undo } from "../adapter-types.js";
import { shielded } from "../shielded.js";
import { unobserved } from "./aside.js";
import { type Engine, findTensorPrototype, ownerOf, type Tensor, whenCoreIsLoaded } from "./engine.js";
import { findCorePackages } from "./optimizers.js";
import { bytesOf, isTensor } from "./tfjs-values.js";

const READS = ["dataSync", "arraySync", "data", "array"] as const;
// These flatten and copy the values, which takes far longer than what the engine then does.
const MAKERS = ["tensor", "tensor1d", "tensor2d", "tensor3d", "tensor4d", "tensor5d", "tensor6d"];

/** The values that a running `array` waits for, and when it got them. */
interface AwaitedValues {
  values: Promise<unknown>;
  readyMs: number;
}

function observe(engine: Engine, observer: TransferObserver): Undo[] {
  let inside = false;
  let awaited: AwaitedValues | undefined;
  const isOwnCall = () => !inside && !unobserved && engine.state.kernelDepth === 0;

  const timed = <T>(name: string, body: () => T, subject?: Tensor): T => {
    const startMs = nowMs();
    inside = true;
    awaited = undefined;
    let result: T;
    try {
      result = body();
    } finally {
      inside = false;
    }
    const seconds = (nowMs() - startMs) / 1000;
    const tensor = subject ?? result;
    // A scalar that an op makes of a number is no upload of the user's.
    if (!isTensor(tensor) || tensor.isDisposed || (!subject && tensor.size <= 1)) return result;
    const addLater = shielded("transfers", () => observer({ name, bytes: bytesOf(tensor), seconds, result }));
    // `array` nests the values in a task of its own, which runs between the one that `noteAwaited` queued and this one.
    const own = awaited as AwaitedValues | undefined;
    own?.values.then(() => addLater?.((nowMs() - own.readyMs) / 1000), ignore);
    return result;
  };

  const noteAwaited = (values: Promise<unknown>) => {
    const own = { values, readyMs: 0 };
    values.then(() => (own.readyMs = nowMs()), ignore);
    awaited = own;
  };

  const prototype = findTensorPrototype();
  const reads = READS.flatMap((name) =>
    prototype
      ? intercept(
          prototype,
          name,
          (next = ignore) =>
            function (this: Tensor) {
              if (isOwnCall()) return timed(name, () => next.call(this), this);
              const result = next.call(this);
              if (inside && name === "data") noteAwaited(result as Promise<unknown>);
              return result;
            },
        )
      : [],
  );
  const upload =
    <Args extends unknown[]>(next: (...args: Args) => Tensor, self?: object) =>
    (...args: Args) =>
      isOwnCall() ? timed("upload", () => next.apply(self, args)) : next.apply(self, args);
  const makers = findCorePackages().flatMap((core) =>
    MAKERS.map((name) => intercept(core.makers, name, (next) => upload(next as () => Tensor))),
  );
  // Ops make a scalar of each number that they are given, so this runs for half of all tensors.
  const replacements = new Replacements();
  let isOver = false;
  replacements.put("makeTensor", ownerOf(engine, "makeTensor"), "makeTensor", (next) => {
    const timedUpload = upload(next, engine);
    return (data, shape, dtype, backend) =>
      data?.length > 1 && !isOver
        ? timedUpload(data, shape, dtype, backend)
        : next.call(engine, data, shape, dtype, backend);
  });
  const stopReplacing = () => {
    isOver = true;
    replacements.takeOff();
  };
  return [...reads, ...makers, stopReplacing];
}

function ignore(): void {}

export function watchTransfers(observer: TransferObserver): Undo {
  const undos: Undo[] = [];
  undos.push(whenCoreIsLoaded((engine) => undos.push(...observe(engine, observer))));
  return () => undoAll(undos);
}
