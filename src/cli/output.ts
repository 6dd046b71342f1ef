// How the commands talk.

import { printable } from "../base/terminal.js";
import type { TextStyle } from "../report/text.js";

export const EXIT = { regression: 1, usage: 2, notExecutable: 126, notFound: 127 };

export function styleFor(stream: NodeJS.WriteStream): TextStyle {
  const { NO_COLOR, TERM } = process.env;
  const paint = (code: string) => (text: string) =>
    stream.isTTY && !NO_COLOR && TERM !== "dumb" ? `\x1b[${code}m${text}\x1b[0m` : text;
  return { width: Math.max(40, Math.min(stream.columns || 100, 100)), bold: paint("1"), alarm: paint("1;31") };
}

export function complain(message: string): void {
  console.error(`tensorglass: ${printable(message.replace(/^\[?tensorglass[\]:] /, ""))}`);
}

/** JSON leaves C1 controls as they are, and a terminal obeys those too. */
export const terminalSafe = (json: string) =>
  json.replace(/[\x7f-\x9f]/g, (unit) => `\\u00${unit.charCodeAt(0).toString(16)}`);

export const printJson = (value: unknown) => console.log(terminalSafe(JSON.stringify(value, null, 2)));
