import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../../scripts/steps.mjs";

export const manualPages = [
  "README.md",
  ...readdirSync(join(root, "docs"), { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

export const textOf = (page) => readFileSync(join(root, page), "utf8");

/** The fenced blocks of a page. `mark` is the word after the language. */
export const blocksIn = (page) =>
  [...textOf(page).matchAll(/^```(\w*) ?(\w*)\n(.*?)^```/gms)].map(([, language, mark, code]) => ({
    language,
    mark,
    code,
  }));

export const isScript = ({ language }) => /^[jt]s$/.test(language);

/** Without those that are saved as a JavaScript file. */
export const samplesIn = (page) =>
  blocksIn(page)
    .filter((block) => isScript(block) && !/^\/\/ [\w-]+\.[mc]?js\n/.test(block.code))
    .map(({ code }) => code);

/** As GitHub makes them. */
export const anchorsIn = (page) =>
  [
    ...textOf(page)
      .replace(/^```.*?^```/gms, "")
      .matchAll(/^#+ (.*)/gm),
  ].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, "")
      .replaceAll(" ", "-"),
  );
