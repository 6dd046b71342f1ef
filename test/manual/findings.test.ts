// The terminal sends a reader to a finding's heading, so a kind without one would be a dead link.
import { expect, test } from "vitest";
import { manualOf } from "../../src/views/sentences.js";
import { kinds } from "../support/finding-kinds.js";
import { anchorsIn, textOf } from "../support/samples.js";

const PAGE = "docs/findings.md";
const [index, ...sections] = textOf(PAGE).split(/^## /m);
const headingOf = (section) => section.split("\n")[0];

test("each kind of finding has one heading, and each heading is a kind", () => {
  expect(sections.map(headingOf).sort()).toEqual(kinds.toSorted());
});

test("the address that the terminal prints leads to the finding's heading", () => {
  const addresses = anchorsIn(PAGE).map((anchor) => `tensorglass/${PAGE}#${anchor}`);
  expect(kinds.map(manualOf).filter((address) => !addresses.includes(address))).toEqual([]);
});

test("the index at the top lists each kind", () => {
  expect(kinds.filter((kind) => !index.includes(`[\`${kind}\`](#${kind.toLowerCase()})`))).toEqual([]);
});

test("each finding says what it means, when it is raised and what to try", () => {
  const isWhole = (section) => /\*\*What it means\..+\*\*When it is raised\..+\*\*What to try\./s.test(section);
  expect(sections.filter((section) => !isWhole(section)).map(headingOf)).toEqual([]);
});
