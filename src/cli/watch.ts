// `tensorglass watch`: follows a run until it ends, and then prints its report.
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { nowMs } from "../base/clock.js";
import { printable } from "../base/printable.js";
import { formatClock } from "../base/units.js";
import { isAlive } from "../reader/files/liveness.js";
import { EmptyRunError, latestAttemptIn } from "../reader/files/run-folder.js";
import { LiveRun } from "../reader/live-run.js";
import { longestPauseOf } from "../reader/model/process-model.js";
import type { Report } from "../reader/report.js";
import { describeWhen } from "../views/sentences.js";
import { formatLines, formatScreen, type Silences } from "../views/terminal/live-text.js";
import { formatReport } from "../views/terminal/report-text.js";
import { complain, styleFor } from "./output.js";

const POLL_MS = 250;
const LINE_MS = 1000;
// Another machine's clock may differ, and a shared disk shows its writes late. So its file is taken for dead only after this.
const REMOTE_SILENCE_MS = 60_000;
// The process id of an older run may be another process's by now.
const MAX_AGE_MS = 600_000;
const [ENTER_SCREEN, LEAVE_SCREEN] = ["\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"];

interface Display {
  show(run: LiveRun, report: Report, silences: Silences): void;
  close(): void;
}

function screenDisplay(stdout: NodeJS.WriteStream): Display {
  const signals = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;
  const close = () => {
    for (const signal of signals) process.off(signal, leaveAndDie);
    stdout.write(LEAVE_SCREEN);
  };
  const leaveAndDie = (signal: NodeJS.Signals) => {
    close();
    process.kill(process.pid, signal);
  };
  for (const signal of signals) process.on(signal, leaveAndDie);
  stdout.write(ENTER_SCREEN);
  let shown = "";
  return {
    close,
    show({ model }, report, silences) {
      const style = { ...styleFor(stdout), width: (stdout.columns || 80) - 1 };
      const text = `\x1b[H${formatScreen(model, report, silences, style, stdout.rows || 24).join("\x1b[K\n")}\x1b[J`;
      if (text !== shown) stdout.write(text);
      shown = text;
    },
  };
}

function lineDisplay(stdout: NodeJS.WriteStream): Display {
  const told = new Set<string>();
  let last = { version: "", ms: -Infinity };
  return {
    close() {},
    show({ model, version }, { findings }, silences) {
      const print = (line: string) => stdout.write(`${formatClock(model.seconds)}  ${line}\n`);
      for (const { kind, title, evidence, where } of findings) {
        // A title's shares change as the run goes on, and its lines do not.
        const key = `${kind} ${title.replace(/\d+%/g, "")}`;
        if (!told.has(key)) print(printable(`finding: ${title}. ${evidence} ${describeWhen(where)}`));
        told.add(key);
      }
      if ((version === last.version && silences.size === 0) || nowMs() - last.ms < LINE_MS - POLL_MS) return;
      last = { version, ms: nowMs() };
      for (const line of formatLines(model, silences)) print(line);
    },
  };
}

async function waitFor(location: string): Promise<LiveRun> {
  for (let hasSaid = false; ; hasSaid = true) {
    try {
      return new LiveRun(latestAttemptIn(location) ?? location);
    } catch (error) {
      if (!(error instanceof EmptyRunError)) throw error;
      if (!hasSaid) complain(`${error.message} Waiting for it; Ctrl-C stops.`);
    }
    await sleep(POLL_MS);
  }
}

/** Gives the processes that may still be alive and whose files have stopped growing, as when a job is stopped or frozen. */
function followSilences({ model }: LiveRun): () => Silences {
  const grown = new Map<string, { end: number; ms: number }>();
  return () => {
    const isRecent = model.run.files.some(({ modifiedMs }) => Date.now() - modifiedMs < MAX_AGE_MS);
    const silent = model.processes.flatMap(({ label, end, state, header }) => {
      if (grown.get(label)?.end !== end) grown.set(label, { end, ms: nowMs() });
      const ms = nowMs() - (grown.get(label)?.ms ?? 0);
      const isGivenUp = header.host !== hostname() && ms > REMOTE_SILENCE_MS;
      const isWaitedFor =
        state === "killed"
          ? isRecent && isAlive(header) && !isGivenUp
          : state === "running" && ms > 1000 * longestPauseOf(header);
      return isWaitedFor ? [[label, ms / 1000] as const] : [];
    });
    return new Map(silent);
  };
}

export async function watch(location: string): Promise<void> {
  // Not as the module loads: opening the stream makes a pipe non-blocking, which the job of `run` would inherit.
  const { stdout } = process;
  const run = await waitFor(location);
  const silences = followSilences(run);
  const goesOn = ({ state }: Report) => state === "running" || silences().size > 0;
  let isRead = true;
  stdout.on("error", () => {
    isRead = false;
  });
  if (goesOn(run.report)) {
    const display = stdout.isTTY && process.env.TERM !== "dumb" ? screenDisplay(stdout) : lineDisplay(stdout);
    try {
      for (let { report } = run; isRead && goesOn(report); { report } = run) {
        display.show(run, report, silences());
        await sleep(POLL_MS);
      }
    } finally {
      display.close();
    }
  }
  stdout.write(`${formatReport(run.report, styleFor(stdout))}\n`);
}
