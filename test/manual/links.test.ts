import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../scripts/steps.mjs";
import { anchorsIn, manualPages, textOf } from "../support/samples.js";

const linksOf = (page) =>
  [...textOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, target, anchor]) => ({
    path: target ? join(dirname(page), target) : page,
    anchor,
  }));

test.each([...manualPages, "CHANGELOG.md"])("the links of %s lead to a page and a heading", (page) => {
  const broken = linksOf(page).filter(
    ({ path, anchor }) => !existsSync(join(root, path)) || (anchor && !anchorsIn(path).includes(anchor)),
  );
  expect(broken).toEqual([]);
});

test("the README leads to every page", () => {
  const linked = linksOf("README.md").map(({ path }) => path);
  expect(manualPages.filter((page) => !linked.includes(page))).toEqual(["README.md"]);
});
