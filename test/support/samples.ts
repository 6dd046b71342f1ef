import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../../scripts/steps.mjs";

export const manualPages = [
  "README.md",
  ...readdirSync(join(root, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

/** The JavaScript and TypeScript blocks of a page. */
export function samplesIn(page) {
  return [...readFileSync(join(root, page), "utf8").matchAll(/^```[jt]s\n(.*?)^```/gms)].map(([, code]) => code);
}
