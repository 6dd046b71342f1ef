// Which line a leak's surviving objects are laid to.
import { join } from "node:path";
import { expect, test } from "vitest";
import { unmappedSourceOf } from "../../../src/format/stacks/raw-stacks.js";
import { retainersOf } from "../../../src/format/stacks/survivors.js";
import { describeRetainer } from "../../../src/reader/checks/leak-text.js";
import { projectOf } from "../../support/job.js";

const MB = 2 ** 20;
const SOURCE = `function remember(text) {
  const seen = new Set();
  cache.set(text, text.split(" "));
}
app.get("/", function route(request) { remember(request.url); });`;

/** `split` has made 64 MB, beneath the function that begins on `line`. */
function heapRetainerOf(name, line, bytesBefore = 0) {
  const script = join(projectOf({ "job.js": SOURCE }), "job.js");
  const sites = [
    { id: 7, name, script, line, column: 9 },
    { id: 8, name: "split", script: "", line: 1, column: 1 },
  ];
  const survivors = { intervalBytes: 2 ** 18, grownBytes: 64 * MB, bytes: [2, 64 * MB, bytesBefore], sites };
  const sources = { of: (site) => unmappedSourceOf(site, "/own"), canRead: () => true };
  return retainersOf({ ...survivors, stacks: [1, 0, 7, 2, 1, 8] }, sources).heap;
}

test("the line is the one that makes the call which V8 saw", () => {
  expect(heapRetainerOf("remember", 1)).toMatchObject({ name: "remember", lines: [3] });
});

test("a caller into which V8 has inlined the maker gets no line, and is not said to have made them", () => {
  const retainer = heapRetainerOf("route", 5);
  expect(retainer.lines).toEqual([]);
  expect(describeRetainer(retainer)).toMatch(/or by a function that it calls.*--no-turbo-inlining/);
});

test("a function that holds as much as before is not blamed", () => {
  expect(heapRetainerOf("remember", 1, 60 * MB)).toBeUndefined();
});
