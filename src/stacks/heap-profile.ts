// V8's sampling heap profiler: which of the user's functions made the objects that are still alive.
import type { HeapProfiler, Runtime } from "node:inspector";
import { originOf } from "./origins.js";
import { isWholeScript, sourceAt } from "./profile-reader.js";
import type { Site } from "./site.js";

export interface Survivors {
  /** The user's innermost function, at its first line. */
  name: string;
  site: Site;
  /** The function is a whole script. */
  isScript: boolean;
  /** The frames beneath it, outermost first. */
  callees: string[];
  isInFramework: boolean;
  bytes: number;
}

function survivorsOf(head: HeapProfiler.SamplingHeapProfileNode, ownRoot: string): Survivors[] {
  const found: Survivors[] = [];
  // What the profiler makes in an interrupt lies beneath whichever function of the user's was running.
  type Owner = (Omit<Survivors, "bytes"> & { isOwn: boolean }) | null;
  const within = (outer: Owner, callFrame: Runtime.CallFrame): Owner => {
    const { url, functionName, lineNumber, columnNumber } = callFrame;
    const site = url && originOf(url, ownRoot) === "user" ? sourceAt(url, lineNumber + 1, columnNumber + 1) : null;
    const origin = url ? originOf(site?.file ?? url, ownRoot) : "node";
    if (site && origin === "user") {
      const isScript = isWholeScript(callFrame);
      return { name: functionName, site, isScript, callees: [], isInFramework: false, isOwn: false };
    }
    if (!outer) return null;
    return {
      ...outer,
      callees: functionName && origin !== "own" ? [...outer.callees, functionName] : outer.callees,
      isInFramework: outer.isInFramework || origin === "framework",
      isOwn: origin === "own" || (outer.isOwn && origin !== "framework"),
    };
  };
  const pending = [{ node: head, outer: null as Owner }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const owner = within(next.outer, next.node.callFrame);
    if (owner && !owner.isOwn && next.node.selfSize > 0) found.push({ ...owner, bytes: next.node.selfSize });
    for (const node of next.node.children) pending.push({ node, outer: owner });
  }
  return found;
}

export class HeapProfile {
  readonly #session = new (process.getBuiltinModule("node:inspector").Session)();
  /** V8 has one such profiler. Where the job has started it, it is only read. */
  readonly #isOwn: boolean;

  /** Throws where Node has no inspector, or forbids it. Without `ownRoot`, no function is named. */
  constructor(
    readonly intervalBytes: number,
    private readonly ownRoot: string | null,
  ) {
    this.#session.connect();
    this.#isOwn = this.#take() === null;
    if (this.#isOwn) this.#session.post("HeapProfiler.startSampling", { samplingInterval: intervalBytes });
  }

  /** V8 runs a full collection first. */
  read(): Survivors[] {
    const head = this.#take();
    return head && this.ownRoot ? survivorsOf(head, this.ownRoot) : [];
  }

  stop(): void {
    if (this.#isOwn) this.#session.post("HeapProfiler.disable");
    this.#session.disconnect();
  }

  #take(): HeapProfiler.SamplingHeapProfileNode | null {
    let head: HeapProfiler.SamplingHeapProfileNode | null = null;
    // On its own thread, a session answers at once.
    this.#session.post("HeapProfiler.getSamplingProfile", (error, result) => {
      head = error ? null : result.profile.head;
    });
    return head;
  }
}
