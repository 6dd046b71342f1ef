import { aBoolean, aText, check, checkOptions, show } from "../../base/arguments.js";
import { aLogger, type Logger, log } from "../../base/logger.js";
import { printable } from "../../base/printable.js";
import { guessRank } from "../../base/rank-identity.js";
import { clip } from "../../base/terminal.js";
import { formatShape } from "../../base/units.js";
import type { TensorLike } from "../adapters/adapter-types.js";
import { isDisposed, isOutOfReach, tensorOf } from "../adapters/tensor-values.js";
import { recordInActiveRuns } from "../recording/recorders.js";
import { canBeNonFinite, isNumberArray, type Moments, momentsOf, type NumberArray } from "./moments.js";

export type NonFinite =
  | { path: string; nan: number; inf: number; shape: number[] }
  | { path: string; nan: null; inf: null; shape: number[]; disposed: true }
  | { path: string; nan: null; inf: null; shape: number[]; onGpu: true };

export interface CheckFiniteOptions {
  /** Throw the message instead of logging it. */
  throws?: boolean;
  /** The context is added to the message: a step number, a batch's id. */
  context?: unknown;
  logger?: Logger;
}

const MAX_LOGGED = 20;

function childrenOf(value: object, path: string): [string, unknown][] {
  if (Array.isArray(value) || value instanceof Set) {
    // Most of a large array is finite numbers, and they need no path.
    const children: [string, unknown][] = [];
    (Array.isArray(value) ? value : [...value]).forEach((item, index) => {
      if (!Number.isFinite(item)) children.push([`${path}[${index}]`, item]);
    });
    return children;
  }
  // Properties are read by descriptor, since a getter could throw or change something.
  const entries: [unknown, unknown][] =
    value instanceof Map
      ? [...value]
      : Object.keys(value).map((key) => [key, Object.getOwnPropertyDescriptor(value, key)?.value]);
  return entries.map(([key, item]) => {
    const isName = typeof key === "string" && /^[A-Za-z_$][\w$]*$/.test(key);
    return [
      isName ? `${path}${path && "."}${key}` : `${path}[${typeof key === "string" ? JSON.stringify(key) : show(key)}]`,
      item,
    ];
  });
}

function offenderAt(path: string, value: number | TensorLike | NumberArray): NonFinite | null {
  if (typeof value === "number") {
    return Number.isFinite(value)
      ? null
      : { path, nan: Number(Number.isNaN(value)), inf: Number(!Number.isNaN(value)), shape: [] };
  }
  const shape = isNumberArray(value) ? [value.length] : [...value.shape];
  if (!isNumberArray(value)) {
    if (isDisposed(value)) return { path, nan: null, inf: null, shape, disposed: true };
    if (!canBeNonFinite(value)) return null;
    if (isOutOfReach(value)) return { path, nan: null, inf: null, shape, onGpu: true };
  }
  const { nan, inf } = momentsOf([value])[0] as Moments;
  return nan + inf > 0 ? { path, nan, inf, shape } : null;
}

export function findOffenders(root: unknown, label: string): NonFinite[] {
  const offenders: NonFinite[] = [];
  const seen = new Set<object>();
  const pending: [string, unknown][] = [[label, root]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [path, value] = next;
    if (typeof value === "object" && value !== null) {
      if (seen.has(value)) continue;
      seen.add(value);
    }
    const numbers = typeof value === "number" || isNumberArray(value) ? value : tensorOf(value);
    if (numbers !== null) {
      const offender = offenderAt(path || "value", numbers);
      if (offender) offenders.push(offender);
    } else if (typeof value === "object" && value !== null && !ArrayBuffer.isView(value)) {
      for (const child of childrenOf(value, path).reverse()) pending.push(child);
    }
  }
  return offenders;
}

function describe(offenders: NonFinite[], context: unknown): string {
  const lines = offenders.slice(0, MAX_LOGGED).map((offender) => {
    const { path, nan, inf, shape } = offender;
    const unread = "onGpu" in offender ? "on the GPU, so it was not read" : "disposed, so it cannot be read";
    const found = nan === null ? unread : `${nan} NaN, ${inf} Inf`;
    return `  ${clip(printable(path), 200)}: ${found}, shape ${formatShape(shape)}`;
  });
  if (offenders.length > MAX_LOGGED) lines.push(`  and ${offenders.length - MAX_LOGGED} more`);
  const { rank, worldSize } = guessRank();
  const where = worldSize === 1 ? "" : ` on rank ${rank}`;
  const extra = context === undefined ? "" : ` (${printable(typeof context === "string" ? context : show(context))})`;
  return [`[tensorglass] Values that are not finite${where}${extra}:`, ...lines].join("\n");
}

/** Looks for NaN and Inf in tensors, typed arrays and numbers, at any depth. Paths start with `label`. */
export function checkFinite(value: unknown, label?: string, options: CheckFiniteOptions = {}): NonFinite[] {
  if (label !== undefined) check("the label of checkFinite", label, aText);
  checkOptions("checkFinite", options, {
    throws: aBoolean,
    context: { allowed: "", accepts: () => true },
    logger: aLogger,
  });
  const offenders = findOffenders(value, label ?? "");
  if (offenders.length === 0) return offenders;
  const message = describe(offenders, options.context);
  if (offenders.some(({ nan }) => nan !== null)) recordInActiveRuns("finding", { kind: "nonFinite", message });
  if (options.throws) throw Object.assign(new Error(message), { offenders });
  log(options.logger, "error", message);
  return offenders;
}
