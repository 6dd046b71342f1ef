// JSON turns NaN and the infinities into null, and those are the values that matter most here.

const TAG = "\u0000";

/** For one number in a documented format: the others become "NaN", "Infinity" and "-Infinity". */
export const numberToJson = (value: number): number | string => (Number.isFinite(value) ? value : String(value));

export function numberFromJson(value: unknown): number | null {
  if (typeof value === "number") return value;
  return value === "NaN" || value === "Infinity" || value === "-Infinity" ? Number(value) : null;
}

function toPlain(value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) return `${TAG}${value}`;
  if (typeof value === "string" && value.startsWith(TAG)) return `${TAG}${value}`;
  if (value instanceof Map || value instanceof Set) throw new TypeError("JSON would drop what is in a Map or a Set");
  return ArrayBuffer.isView(value) ? Array.from(value as Float64Array) : value;
}

/** For any value that JSON takes. A typed array becomes an array. */
export function stringifyExactly(value: unknown): string {
  return JSON.stringify(value, (_, each) => toPlain(each)) ?? "null";
}

export function parseExactly(text: string): unknown {
  if (!text.includes('"\\u0000')) return JSON.parse(text);
  return JSON.parse(text, (_, value) => {
    if (typeof value !== "string" || !value.startsWith(TAG)) return value;
    return numberFromJson(value.slice(1)) ?? value.slice(1);
  });
}
