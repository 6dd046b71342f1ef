// How the commands talk.

import { writeSync } from "node:fs";
import { printable } from "../base/printable.js";
import type { TextStyle } from "../views/terminal/summary-text.js";

export const EXIT = { regression: 1, usage: 2, notExecutable: 126, notFound: 127 };

const FULL_PIPE_WAIT_MS = 10;

export interface Terminal {
  isTTY: boolean;
  columns: number | undefined;
  write(text: string): unknown;
}

export function styleFor(stream: Terminal): TextStyle {
  const { NO_COLOR, TERM } = process.env;
  const paint = (code: string) => (text: string) =>
    stream.isTTY && !NO_COLOR && TERM !== "dumb" ? `\x1b[${code}m${text}\x1b[0m` : text;
  return { width: Math.max(40, Math.min(stream.columns || 100, 100)), bold: paint("1"), alarm: paint("1;31") };
}

/** Never throws, and leaves alone the flags of standard error, which a job shares. */
export function writeToStderr(text: string): void {
  // Only Node's stream converts text for a Windows console.
  if (process.platform === "win32") {
    console.error(text.replace(/\n$/, ""));
    return;
  }
  for (let rest = Buffer.from(text); rest.length > 0; ) {
    try {
      rest = rest.subarray(writeSync(2, rest));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") return;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, FULL_PIPE_WAIT_MS);
    }
  }
}

export function complain(message: string): void {
  writeToStderr(`tensorglass: ${printable(message.replace(/^\[?tensorglass[\]:] /, ""))}\n`);
}

/** JSON leaves C1 controls as they are, and a terminal obeys those too. */
export const terminalSafe = (json: string) =>
  json.replace(/[\x7f-\x9f]/g, (unit) => `\\u00${unit.charCodeAt(0).toString(16)}`);

export const printJson = (value: unknown) => console.log(terminalSafe(JSON.stringify(value, null, 2)));
