// Keeps secrets out of logs, errors and run files. Every scan here takes linear time, since the text may be hostile.
import { isSecretKey } from "./secret-keys.js";

/** Set by `tensorglass run --no-args`, for each process under it. */
export const NO_ARGUMENTS_VARIABLE = "TENSORGLASS_NO_ARGS";

const MASK = "***";

type Span = [start: number, end: number];

/** Where the sticky `pattern` ends when it matches at `from`, or else `from`. */
function skip(text: string, from: number, pattern: RegExp): number {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : from;
}

/** The index of the first match of the global `pattern` at or after `from`, or else the text's length. */
function find(text: string, from: number, pattern: RegExp): number {
  pattern.lastIndex = from;
  return pattern.exec(text)?.index ?? text.length;
}

/** JSON inside a string opens and closes with `\"`, so a quote closes only if it is escaped as `opening` was. */
function closingQuote(text: string, from: number, opening: string): number {
  const depth = opening.length - 1;
  for (let at = from, backslashes = 0; at < text.length; at++) {
    if (text[at] === opening.at(-1) && backslashes % (2 * depth + 2) === depth) return at - depth;
    backslashes = text[at] === "\\" ? backslashes + 1 : 0;
  }
  return text.length;
}

/** The first `stop` outside quotes, brackets and escapes. */
function endOfValue(text: string, from: number, stop: RegExp): number {
  let depth = 0;
  for (let at = from; at < text.length; at++) {
    const character = text[at] as string;
    if (depth === 0 && stop.test(character)) return at;
    const afterQuote = skip(text, at, /\\{0,7}["']/y);
    if (afterQuote > at) at = closingQuote(text, afterQuote, text.slice(at, afterQuote)) + afterQuote - at - 1;
    else if (character === "\\") at++;
    else if ("[{(".includes(character)) depth++;
    else if ("]})".includes(character) && depth > 0) depth--;
  }
  return text.length;
}

/** `opensArgument` is for a key before the first space of one argument, whose value may hold anything. */
function valueAfter(text: string, [start, end]: Span, opensArgument: boolean): Span | null {
  const key = text.slice(start, end);
  const before = text[start - 1] ?? "";
  const afterKey = skip(text, end, /\\{0,7}["']\]?|\]/y);
  const isQuoted = afterKey > end;
  let from = skip(text, afterKey, /\s*(?:=>|:=|[=:]|%3[ad])[ \t]*/iy);
  const hasSign = from > afterKey;
  // Prose has "the password is wrong", so a mere space ties a value only to a flag or to a name from a program.
  if (!hasSign && /^-|\w[_.]\w|^bearer$/i.test(key)) from = skip(text, afterKey, isQuoted ? /\s*,\s*|\s+/y : /\s+/y);
  if (from === afterKey) return null;

  if (isQuoted) return [skip(text, from, /\s*/y), endOfValue(text, skip(text, from, /\s*/y), /[\s,}\]]/)];
  if (before === "?" || before === "&") return [from, find(text, from, opensArgument ? /&/g : /[&\s]/g)];
  if (before === ";" && hasSign) return [from, endOfValue(text, from, /[;\n]/)];
  if (opensArgument && hasSign) return [from, text.length];
  if (hasSign && (before === '"' || before === "'")) return [from, closingQuote(text, from, before)];
  const isHeader = text.slice(afterKey, from).trim() === ":" || /authori[sz]ation/i.test(key);
  return [from, endOfValue(text, from, isHeader ? /\n/ : /\s/)];
}

function keyedValues(text: string, isArgument: boolean): Span[] {
  const firstSpace = isArgument ? find(text, 0, /\s/g) : 0;
  const spans: Span[] = [];
  const keys = /[\w.-]+/g;
  for (let key = keys.exec(text); key; key = keys.exec(text)) {
    const value = isSecretKey(key[0]) && valueAfter(text, [key.index, keys.lastIndex], key.index < firstSpace);
    if (!value) continue;
    spans.push(value);
    keys.lastIndex = value[1];
  }
  return spans;
}

/** Up to the last `@` of each piece, since a careless password may hold any character. */
function urlUsers(text: string, pieces: RegExp): Span[] {
  return [...text.matchAll(pieces)].map(({ 0: piece, index }): Span => {
    const scheme = piece.search(/\w:\/\//);
    return scheme < 0 ? [0, 0] : [index + scheme + 4, index + piece.lastIndexOf("@")];
  });
}

/** `user:password@host` with no scheme, a URL whose password holds a space, and curl's `-u user:password`. */
function otherPasswords(text: string): Span[] {
  const bare = [...text.matchAll(/[^\s"']+/g)].map(({ 0: piece, index }): Span => {
    const colon = piece.indexOf(":");
    const isLogin = colon >= 0 && !piece.includes("://") && !piece.includes("@sha256:");
    return isLogin ? [index + colon + 1, index + piece.lastIndexOf("@")] : [0, 0];
  });
  const spaced = [...text.matchAll(/[^\n@]+@?/g)].map(({ 0: piece, index }): Span => {
    const login = piece.endsWith("@") ? piece.search(/:\/\/[^\s:/]*:(?!\d+(?:[/?,)"']|\s\D*\s))/) : -1;
    return login < 0 ? [0, 0] : [index + login + 3, index + piece.length - 1];
  });
  const flagged = [...text.matchAll(/(?<!\S)((?:-u|--user)[ =][^\s:]*:)\S+/g)].map(
    ({ 0: whole, 1: user = "", index }): Span => [index + user.length, index + whole.length],
  );
  return [...bare, ...spaced, ...flagged];
}

/** Each kind of secret is looked for in the original, so that masking one cannot hide the start or end of another. */
function mask(text: string, spans: Span[]): string {
  let result = "";
  let done = -1;
  for (const [start, end] of spans.filter(([from, to]) => to > from).sort(([a], [b]) => a - b)) {
    if (start > done) result += text.slice(Math.max(done, 0), start) + MASK;
    done = Math.max(done, end);
  }
  return result + text.slice(Math.max(done, 0));
}

function redact(text: string, isArgument: boolean): string {
  const wholeUrl = isArgument ? urlUsers(text, /^\S*:\/\/.*/gs) : [];
  return mask(text, [
    ...keyedValues(text, isArgument),
    ...urlUsers(text, /\S+/g),
    ...wholeUrl,
    ...otherPasswords(text),
  ]);
}

/** Masks only the user and password of each URL. */
export const redactUrls = (text: string) => mask(text, urlUsers(text, /\S+/g));

/** Masks the value after each secret-like key, and the password of each address. */
export const redactText = (text: string) => redact(text, false);

/** A switch such as `useAuth: true` tells no secret. */
export function redactSetting<T>(name: string, value: T): T | string {
  if (typeof value !== "boolean" && isSecretKey(name)) return MASK;
  return typeof value === "string" ? redact(value, !/\s/.test(value)) : value;
}

/** A command as it may be recorded: with no secrets, or under `run --no-args` with no arguments. */
export function redactCommand(words: readonly string[]): string[] {
  return (process.env[NO_ARGUMENTS_VARIABLE] ? words.slice(0, 1) : words).map((word, index) => {
    const before = words[index - 1] ?? "";
    const followsKey = /^[\w.-]+[=:]?$/.test(before) && isSecretKey(before);
    if (followsKey && (before.startsWith("-") || !word.startsWith("--"))) return MASK;
    if (/^(?:-u|--user)$/.test(before)) return redact(word.replace(/:.+/s, `:${MASK}`), true);
    const isShellScript = /^-[a-z]{0,3}c$/.test(before) && /sh$/.test(words[index - 2] ?? "");
    return redact(word, !isShellScript);
  });
}
