// Users' text, made safe and measurable for a terminal.

// Control characters start escape sequences; the rest reorder or break a line.
const UNPRINTABLE = /[^ -~\xa0-\u2027\u202f-\u2065\u206a-\uffff]/g;

export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

// As strings, compiled on first use: even parsing a Unicode class takes milliseconds.
const WIDE = String.raw`[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff01-\uff60\u{20000}-\u{3fffd}]`;
const INVISIBLE = String.raw`[\p{Mn}\p{Cf}]`;
let patterns: { wide: RegExp; invisible: RegExp } | undefined;

/** In terminal columns. */
export function widthOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  patterns ??= { wide: new RegExp(WIDE, "gu"), invisible: new RegExp(INVISIBLE, "gu") };
  return [...text.replace(patterns.invisible, "").replace(patterns.wide, "..")].length;
}

/** At most `width` columns, with an ellipsis where it was cut. */
export function clip(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  const characters = [...text].slice(0, width);
  while (characters.length > 0 && widthOf(characters.join("")) >= width) characters.pop();
  return `${characters.join("")}…`;
}

export function wrap(text: string, width: number, indent = ""): string {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const last = lines.at(-1);
    if (last !== undefined && widthOf(last) + 1 + widthOf(word) <= width) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(last === undefined ? word : indent + word);
  }
  return lines.join("\n");
}
