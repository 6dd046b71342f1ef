// What scripts/verify/workload.cu does on a card, done to the doubles.
import { kit } from "../support/scenario-kit.mjs";

const { gpu, block } = kit;
const blocks = [];
let kernel = { seconds: 0, end: 0 };

export const hasContext = () => gpu("get 0 context");

export function allocate(bytes) {
  blocks.push(bytes);
  gpu(`allocate 0 ${bytes}`);
}

export const freeLast = () => gpu(`allocate 0 ${-blocks.pop()}`);

export function launch(seconds) {
  kernel = { seconds, end: performance.now() + 1000 * seconds };
  gpu(`work 0 ${seconds}; utilization 0 100; utilization 0 0 ${seconds}`);
}

export function finish() {
  block(kernel.end - performance.now());
  gpu("trim 0");
  return kernel.seconds;
}
