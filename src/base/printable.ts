// Users' text, made safe for a terminal.

// Control characters start escape sequences; the rest reorder or break a line.
const UNPRINTABLE = /[^ -~\xa0-\u2027\u202f-\u2065\u206a-\uffff]/g;

export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}
