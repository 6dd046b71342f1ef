import { withMethods } from "./arguments.js";

/** `console`, pino and winston all fit. */
export interface Logger {
  info(message: string): unknown;
  warn(message: string): unknown;
  error(message: string): unknown;
}

export const aLogger = withMethods("an object with info, warn and error methods", "info", "warn", "error");

export const silentLogger: Logger = { info() {}, warn() {}, error() {} };

/** A logger that throws must not take the job down with it. */
export function log(logger: Logger | undefined, level: keyof Logger, message: string): void {
  try {
    (logger ?? console)[level](message);
  } catch {
    // There is nowhere left to say it.
  }
}

/** Returns a function that warns once for each key. */
export function warnOnce(logger: Logger | undefined, said = new Set<string>()) {
  return (key: string, message: string): void => {
    if (said.has(key)) return;
    said.add(key);
    log(logger, "warn", `[tensorglass] ${message}`);
  };
}

export type Warn = ReturnType<typeof warnOnce>;
