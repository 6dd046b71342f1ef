// Tells from a key's name whether its value is a secret. In doubt it is one.

const oneOf = (words: string) => new RegExp(`^(?:${words.replaceAll(" ", "|")})$`);

/** Secret wherever they stand in a name, whatever its case and separators. */
const SECRET_PART =
  /passw(?:or)?d|pass(?:phrase|code)|secret(?!ar)|credential|authori[sz]ation|cookie|(?:api|access|private)key|(?:api|access|auth|refresh)token/;

/** These also end compounds, such as `dbpass` and `hftoken`. */
const SECRET_WORD = /(?:pass|pwd|token|key|auth)$|^(?:pw|pat|sig|signature|jwt|bearer|creds|authentication)$/;
const ORDINARY_WORD = oneOf("(?:by|com|sur|low|high|band|multi)pass (?:mon|don|tur|hoc|joc|whis|hot)key");

/** As in `--pad-token`, `--sort-key` and `--forward-pass`. */
const ORDINARY_BEFORE = oneOf(
  "no max min num per pad eos bos unk sep cls mask stop start end sort cache label text input output target metric " +
    "partition foreign public forward backward first second single",
);
/** As in `--key-dim`, `--token-limit` and `--num-key-value-heads`. */
const ORDINARY_LAST = oneOf(
  "dim dims size len length count limit budget rate ratio type heads dropout frames? points? column col prefix " +
    "method mode through ids",
);
/** The value says where a secret is kept; or the key is a file's name, as in `auth.py`. */
const PLACE_LAST = oneOf("file path dir py js mjs cjs ts sh");

export function isSecretKey(key: string): boolean {
  const words = (key.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])/g) ?? []).map((word) => word.toLowerCase());
  const last = words.at(-1) ?? "";
  if (PLACE_LAST.test(last)) return false;
  if (SECRET_PART.test(words.join(""))) return true;
  if (ORDINARY_LAST.test(last)) return false;
  return words.some(
    (word, index) =>
      SECRET_WORD.test(word) && !ORDINARY_WORD.test(word) && !ORDINARY_BEFORE.test(words[index - 1] ?? ""),
  );
}
