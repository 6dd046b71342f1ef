// V8's CPU profiler for this thread, cut into pieces. It opens no port.
import type { Profiler, Session } from "node:inspector";

export const FIRST_INTERVAL_MS = 10;

export interface V8Profiler {
  /** The shortest piece that is worth what `next` costs. */
  readonly minPieceMs: number;
  /** The samples since the last call. */
  next(): Profiler.Profile | null;
  /** As `next`, and samples at this interval from now on. It starts the profiler from rest, which takes up to 0.1 s. */
  nextAt(intervalMs: number): Profiler.Profile | null;
  readonly intervalMs: number;
  /** The last samples. */
  stop(): Profiler.Profile | null;
}

interface Pieces extends Pick<V8Profiler, "minPieceMs" | "next" | "stop"> {
  start(): void;
}

interface InspectorConsole {
  profile(title: string): void;
  profileEnd(title: string): void;
}

/** A start from rest takes up to 0.1 s, so the next piece begins before the last ends. Only the console can do that. */
function overlapping(session: Session, console: InspectorConsole): Pieces {
  // The job's own console.profile reports to this session too.
  const prefix = `tensorglass ${crypto.randomUUID().slice(0, 8)} `;
  let piece = 0;
  let finished: Profiler.Profile | null = null;
  session.on("Profiler.consoleProfileFinished", ({ params }) => {
    if (params.title?.startsWith(prefix)) finished = params.profile;
  });
  const finish = () => {
    finished = null;
    console.profileEnd(prefix + piece++);
    return finished;
  };
  return {
    minPieceMs: 250,
    start: () => console.profile(prefix + piece),
    next() {
      console.profile(prefix + (piece + 1));
      return finish();
    },
    stop: finish,
  };
}

function restarting(session: Session): Pieces {
  const stop = () => {
    let finished: Profiler.Profile | null = null;
    // On its own thread, a session answers at once.
    session.post("Profiler.stop", (error, result) => {
      finished = error ? null : result.profile;
    });
    return finished;
  };
  const start = () => session.post("Profiler.start");
  return {
    minPieceMs: 4000,
    start,
    next() {
      const profile = stop();
      start();
      return profile;
    },
    stop,
  };
}

/** The console's profiles go to every session. Node's own print them on standard error, and a debugger lists them. */
function hasOtherSessions({ url }: { url(): string | undefined }): boolean {
  const { NODE_OPTIONS, NODE_V8_COVERAGE } = process.env;
  const flags = `${process.execArgv.join(" ")} ${NODE_OPTIONS}`;
  return Boolean(NODE_V8_COVERAGE || url()) || /--cpu[-_]prof|--experimental-test-coverage/.test(flags);
}

/** Throws where Node has no inspector, or forbids it. */
export function startV8Profiler(): V8Profiler {
  const inspector = process.getBuiltinModule("node:inspector");
  const session = new inspector.Session();
  session.connect();
  session.post("Profiler.enable");
  const pieces = hasOtherSessions(inspector)
    ? restarting(session)
    : overlapping(session, inspector.console as InspectorConsole);
  let intervalMs = FIRST_INTERVAL_MS;
  const startAt = (ms: number) => {
    // V8 refuses while a console.profile of the job's is open.
    session.post("Profiler.setSamplingInterval", { interval: 1000 * ms }, (error) => {
      if (!error) intervalMs = ms;
    });
    pieces.start();
  };
  startAt(intervalMs);
  return {
    minPieceMs: pieces.minPieceMs,
    get intervalMs() {
      return intervalMs;
    },
    next: pieces.next,
    nextAt(ms) {
      const profile = pieces.stop();
      startAt(ms);
      return profile;
    },
    stop() {
      const profile = pieces.stop();
      session.disconnect();
      return profile;
    },
  };
}
