// What scripts/verify/workload.cu does on a card, done to the doubles.
import { kit } from "../support/scenario-kit.mjs";

const { gpu, block } = kit;
const cupti = (script) => process.env.TENSORGLASS_CUPTI && kit.cupti(script);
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
  // Only the bursts draw power. The steady load is also read by Python, which has a double of its own.
  if (seconds >= 0.1) gpu(`power 0 300; power 0 60 ${seconds}`);
  cupti(`run ${Math.round(1e9 * seconds)} _Z7spinFory`);
}

export const launchEmpty = (count) => cupti(`burst ${count}`);
export const launchFromThreads = (count) => launchEmpty(4 * count);

export function copy(bytes) {
  for (const kind of ["memset", "HtoD", "DtoD", "DtoH"]) cupti(`move ${kind} ${bytes}`);
}

export function finish() {
  block(kernel.end - performance.now());
  gpu("trim 0");
  return kernel.seconds;
}

export const allocatePlain = (bytes) => cupti(`allocate ${blocks.push(bytes)} ${bytes}`);
export const freeLastPlain = () => cupti(`release ${blocks.length} ${blocks.pop()}`);

let waitsBefore = 0;

export function startCapturing() {
  waitsBefore = gpu("calls cuCtxSynchronize");
}

// On a card, any wait for the context ruins a capture.
export const stopCapturing = () => gpu("calls cuCtxSynchronize") - waitsBefore;
