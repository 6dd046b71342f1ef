// Keeps passwords out of logs, errors and run files.

const SECRET_NAME = /pass|secret|token(?!s|i[sz]er)|api.?key|access.?key|credential|auth(?!or)/i;

/** Up to the last `@` of the word, since a careless password may hold any character. */
export const redactUrls = (text: string) => text.replace(/(\w:\/\/)\S*@/g, "$1***@");

export function redactCommand(words: readonly string[]): string[] {
  return words.map((word, index) => {
    const before = words[index - 1] ?? "";
    if (/^--?[\w-]+$/.test(before) && SECRET_NAME.test(before)) return "***";
    return redactUrls(word).replace(/(?<![\w-])([\w-]+)=\S+/g, (pair, name) =>
      SECRET_NAME.test(name) ? `${name}=***` : pair,
    );
  });
}
