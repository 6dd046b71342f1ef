// `tensorglass watch`: follows a run until it ends, and then prints its report.
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { LiveRun } from "../analysis/live-run.js";
import type { Report } from "../analysis/report.js";
import { nowMs } from "../base/clock.js";
import { printable } from "../base/terminal.js";
import { formatClock } from "../base/units.js";
import { formatLines, formatScreen } from "../report/live-text.js";
import { describeWhen } from "../report/tables.js";
import { formatReport } from "../report/text.js";
import { EmptyRunError } from "../run/run-folder.js";
import { complain, styleFor } from "./output.js";

const POLL_MS = 250;
const LINE_MS = 1000;
// Another machine's clock may differ, and a shared disk shows its writes late. So its file is taken for dead only after this.
const REMOTE_SILENCE_MS = 60_000;
const [ENTER_SCREEN, LEAVE_SCREEN] = ["\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"];

const { stdout } = process;

interface Display {
  show(run: LiveRun, report: Report): void;
  close(): void;
}

function screenDisplay(): Display {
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
    show({ model }, report) {
      const style = { ...styleFor(stdout), width: (stdout.columns || 80) - 1 };
      const text = `\x1b[H${formatScreen(model, report, style, stdout.rows || 24).join("\x1b[K\n")}\x1b[J`;
      if (text !== shown) stdout.write(text);
      shown = text;
    },
  };
}

function lineDisplay(): Display {
  const told = new Set<string>();
  let last = { version: "", ms: -Infinity };
  return {
    close() {},
    show({ model, version }, { findings }) {
      const print = (line: string) => stdout.write(`${formatClock(model.seconds)}  ${line}\n`);
      for (const { kind, title, evidence, where } of findings) {
        // A title's shares change as the run goes on, and its lines do not.
        const key = `${kind} ${title.replace(/\d+%/g, "")}`;
        if (!told.has(key)) print(printable(`finding: ${title}. ${evidence} ${describeWhen(where)}`));
        told.add(key);
      }
      if (version === last.version || nowMs() - last.ms < LINE_MS - POLL_MS) return;
      last = { version, ms: nowMs() };
      for (const line of formatLines(model)) print(line);
    },
  };
}

async function waitFor(location: string): Promise<LiveRun> {
  for (let hasSaid = false; ; hasSaid = true) {
    try {
      return new LiveRun(location);
    } catch (error) {
      if (!(error instanceof EmptyRunError)) throw error;
      if (!hasSaid) complain(`${error.message} Waiting for it; Ctrl-C stops.`);
    }
    await sleep(POLL_MS);
  }
}

export async function watch(location: string): Promise<void> {
  const run = await waitFor(location);
  let changed = { version: "", ms: 0 };
  const goesOn = ({ state, processes }: Report) => {
    if (run.version !== changed.version) changed = { version: run.version, ms: nowMs() };
    const isUnsure = processes.some((each) => each.state === "killed" && each.host !== hostname());
    const isRecent = run.model.run.files.some(
      ({ modifiedMs }) => Math.abs(Date.now() - modifiedMs) < 10 * REMOTE_SILENCE_MS,
    );
    return state === "running" || (isUnsure && isRecent && nowMs() - changed.ms < REMOTE_SILENCE_MS);
  };
  let isRead = true;
  stdout.on("error", () => {
    isRead = false;
  });
  if (goesOn(run.report)) {
    const display = stdout.isTTY && process.env.TERM !== "dumb" ? screenDisplay() : lineDisplay();
    try {
      for (let { report } = run; isRead && goesOn(report); { report } = run) {
        display.show(run, report);
        await sleep(POLL_MS);
      }
    } finally {
      display.close();
    }
  }
  stdout.write(`${formatReport(run.report, styleFor(stdout))}\n`);
}
