// Turns a record into its line of a run file, in ASCII, which survives being saved in any encoding.
import { numberToJson } from "../base/exact-json.js";
import type { FieldsOf } from "./records.js";

const MAX_QUOTED = 1000;
const quotedNames = new Map<string, string>();

const toAscii = (json: string) =>
  json.replace(/[\x7f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

export function toLine(record: object): string {
  const plain = JSON.stringify(record);
  // A replacer is several times slower, and only a number that is not finite, which comes out as null, needs one.
  const json = plain.includes("null")
    ? JSON.stringify(record, (_, value) => (typeof value === "number" ? numberToJson(value) : value))
    : plain;
  return `${toAscii(json)}\n`;
}

function quoted(name: string): string {
  let text = quotedNames.get(name);
  if (text === undefined) {
    text = toAscii(JSON.stringify(name));
    if (quotedNames.size < MAX_QUOTED) quotedNames.set(name, text);
  }
  return text;
}

const numberText = (value: number) => (Number.isFinite(value) ? `${value}` : `"${value}"`);

/** As `toLine`. Each step writes one, between kernels that leave `JSON.stringify` out of the processor's caches. */
export function toMetricsLine(t: number, { phase, step, values }: FieldsOf<"metrics">): string {
  let pairs = "";
  for (const name of Object.keys(values)) {
    pairs += `${pairs && ","}${quoted(name)}:${numberText(values[name] as number)}`;
  }
  const ofStep = step === undefined ? "" : `,"step":${numberText(step)}`;
  return `{"type":"metrics","t":${t},"phase":${quoted(phase)}${ofStep},"values":{${pairs}}}\n`;
}
