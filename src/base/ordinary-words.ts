// Tells words and small numbers from what may name a person or open a door: addresses, paths, tokens and long numbers.

const MASK = "***";
const MAX_WORD_LENGTH = 48;
const [MAX_DIGITS_OF_A_WORD, MAX_DIGITS_OF_A_NUMBER] = [3, 6];

/** The runs of letters in a name such as `parseHTTPHeader`. */
const HUMPS = /\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{Lo}\p{Lm}\p{M}]+/gu;
const UNSPEAKABLE = /[^\P{ASCII}aeiouy]{7}|[a-z]{21}/iu;
const SYLLABLES =
  /^(?=.*[AEIOUaeiouy])(?!.*[^AEIOUaeiouy]{5})(?:[A-Za-z][a-z]{2,}|[AaIi][nst]|[Ii]d|[Oo][fnr]|[Tt]o|[Bb]y|Re)$/;
const PATH_SIGN = /[/\\@]/;
const NUMBER = /^[-+~]?\d*\.?\d+(?:e[-+]?\d+)?(?:%|[a-z]{1,3})?$/i;
/** How V8 goes on after a piece of the job's source, and how a library's message does after the name of its function. */
const AFTER_CODE = /^(?:\(| is not (?:a function|a constructor|iterable|async iterable))/;

const countDigits = (text: string) => text.replace(/\D/g, "").length;

/** Random letters change their case often, into runs that are no words. Hexadecimal ones spell no word either. */
function isSpoken(word: string): boolean {
  const humps = word.replace(/(?<=\d)d/gi, "").match(HUMPS) ?? [];
  const hasBothCases = /[a-z]/.test(word) && /[A-Z]/.test(word.slice(1));
  // One may be an acronym, and a short word such as NaN tells nothing.
  const isChoppy = hasBothCases && word.length > 6 && humps.filter((hump) => !SYLLABLES.test(hump)).length > 1;
  return !isChoppy && !/^[\da-f]{8,}$/i.test(word) && !humps.some((hump) => UNSPEAKABLE.test(hump));
}

/** Also a name from a program, such as `float32`, `dense_Dense1` or `speech-to-text`. */
export const isOrdinaryWord = (text: string) =>
  text.length <= MAX_WORD_LENGTH &&
  /^[\p{L}_$][\p{L}\p{M}\d_$-]*$/u.test(text) &&
  countDigits(text) <= MAX_DIGITS_OF_A_WORD &&
  isSpoken(text);

function isKept(piece: string, after: string): boolean {
  if (!/[\p{L}\p{N}]/u.test(piece)) return true;
  if (NUMBER.test(piece)) return countDigits(piece) <= MAX_DIGITS_OF_A_NUMBER;
  return (AFTER_CODE.test(after) ? piece.split(".") : [piece.replace(/^--?/, "")]).every(isOrdinaryWord);
}

/** Masks all but ordinary words, small numbers and punctuation. */
export function onlyOrdinaryWords(text: string): string {
  return (
    text
      // An address or a path goes whole, whatever punctuation it holds, and between quotes whatever spaces.
      .replace(/(?<![\p{L}\p{N}])(["'`])([^"'`\n]*)\1/gu, (quoted, mark, inside) =>
        PATH_SIGN.test(inside) ? mark + MASK + mark : quoted,
      )
      .replace(/[^\s"'`]+/g, (chunk) => (PATH_SIGN.test(chunk) ? chunk.replace(/[^([<{].*[\p{L}\p{N}]/u, MASK) : chunk))
      // So does a number that is written in groups, as a card's is.
      .replace(/\b\d+(?: \d+)+\b/g, (groups) => (countDigits(groups) > MAX_DIGITS_OF_A_NUMBER ? MASK : groups))
      .replace(
        /([^\s"'`\p{Pi}\p{Pf},;()[\]{}<>=|]+?)([.:!?]*)(?=$|[\s"'`\p{Pi}\p{Pf},;()[\]{}<>=|])/gu,
        (whole, piece, end, at, all) =>
          isKept(piece, all.slice(at + whole.length, at + whole.length + 30)) ? whole : MASK + end,
      )
  );
}
