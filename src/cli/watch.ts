// `tensorglass watch`: follows a run until it ends, and then prints its report.
import { setTimeout as sleep } from "node:timers/promises";
import { nowMs } from "../base/clock.js";
import { printable } from "../base/printable.js";
import { formatClock } from "../base/units.js";
import { EmptyRunError, latestAttemptIn } from "../reader/files/run-folder.js";
import { LiveRun } from "../reader/live-run.js";
import { describeWhen } from "../views/sentences.js";
import { formatLines, formatScreen } from "../views/terminal/live-text.js";
import { formatReport } from "../views/terminal/report-text.js";
import { complain, styleFor } from "./output.js";

const POLL_MS = 250;
const LINE_MS = 1000;
const [ENTER_SCREEN, LEAVE_SCREEN] = ["\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"];

interface Display {
  show(run: LiveRun): void;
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
    show({ report, model, silences }) {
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
    show({ report: { findings }, model, version, silences }) {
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

export async function watch(location: string): Promise<void> {
  // Not as the module loads: opening the stream makes a pipe non-blocking, which the job of `run` would inherit.
  const { stdout } = process;
  const run = await waitFor(location);
  let isRead = true;
  stdout.on("error", () => {
    isRead = false;
  });
  if (run.goesOn) {
    const display = stdout.isTTY && process.env.TERM !== "dumb" ? screenDisplay(stdout) : lineDisplay(stdout);
    try {
      while (isRead && run.goesOn) {
        display.show(run);
        await sleep(POLL_MS);
      }
    } finally {
      display.close();
    }
  }
  stdout.write(`${formatReport(run.report, styleFor(stdout))}\n`);
}
