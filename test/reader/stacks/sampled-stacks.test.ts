// Reading the addon's stacks.
import fc from "fast-check";
import { expect, test } from "vitest";
import { MARKS, unmappedSourceOf } from "../../../src/format/stacks/raw-stacks.js";
import { hotspotsOf } from "../../../src/reader/stacks/hotspots.js";
import { SampledStacks } from "../../../src/reader/stacks/sampled-stacks.js";
import { mergeStretches } from "../../../src/reader/stacks/stack-times.js";

const [USER, LIBRARY, NODE, OWN] = ["/job/a.js", "/job/node_modules/lib/a.js", "node:zlib", "/own/dist/a.js"];

/** A stack is a list of marks and of `[name, script]`. A sample is `[stack, ms]`, an origin `[landing, stack, count]`. */
function read(samples, origins = []) {
  const piece = { sites: [], stacks: [] };
  const ids = new Map();
  const idOf = (key, define) => {
    if (!ids.has(key)) define(ids.set(key, ids.size + 10).get(key));
    return ids.get(key);
  };
  const siteOf = (frame) =>
    frame.id ??
    idOf(frame.join(), (id) => piece.sites.push({ id, name: frame[0], script: frame[1], line: 3, column: 1 }));
  const stackOf = (frames) =>
    frames.map(siteOf).reduce((outer, site) => idOf(`${outer} ${site}`, (id) => piece.stacks.push(id, outer, site)), 0);
  const ms = samples.flatMap(([frames, each]) => [stackOf(frames), each]);
  const counts = origins.flatMap(([landing, frames, count]) => [stackOf(landing), stackOf(frames), count]);
  const stacks = new SampledStacks((site) => unmappedSourceOf(site, "/own"));
  stacks.add(0, 1, { ...piece, times: [{ path: null, ms }], origins: [] });
  stacks.add(1, 2, { sites: [], stacks: [], times: [], origins: [{ path: "other", samples: counts }] });
  return stacks.times;
}

const namesOf = (times) =>
  [...mergeStretches(times.stretches).get(null).keys()].map(({ frames }) => frames.map(({ name }) => name));
const main = ["main", USER];

test("of a library's many frames, the outermost and the innermost are kept", () => {
  const frames = Array.from({ length: 50 }, (_, index) => [`f${index + 10}`, LIBRARY]);
  const [names] = namesOf(read([[[main, ...frames], 10]]));
  expect([names.slice(0, 10).join(" "), names.at(-1), names.length]).toEqual([
    "main f10 f11 f12 f13 f14 f15 f16 f17 f36",
    "f59",
    33,
  ]);
});

test.each([
  ["a library", [main, ["encode", LIBRARY]], ["main"]],
  ["our wrapper inside a library", [main, ["run", LIBRARY], ["wrapper", OWN]], ["main"]],
  ["Node's code that the user called", [main, ["gzipSync", NODE]], ["main"]],
  ["the user's code", [main], []],
  ["what measure calls a body with", [main, ["measure", OWN], ["run", NODE]], []],
])("a late sample in %s has the hotspots that it should", (_, frames, expected) => {
  const hotspots = hotspotsOf(read([[[...frames, MARKS.late], 1000]]));
  expect(hotspots.map(({ name, nativeSeconds }) => [name, nativeSeconds])).toEqual(expected.map((name) => [name, 1]));
});

test("late samples are shared out by their origins, also those from before these were known", () => {
  const count = fc.integer({ min: 1, max: 500 });
  fc.assert(
    fc.property(count, count, count, (ms, a, b) => {
      const landing = [main, MARKS.late];
      const originOf = (name, samples) => [landing, [main, [name, USER], MARKS.nativeCall], samples];
      const hotspots = hotspotsOf(read([[landing, ms]], [originOf("a", a), originOf("b", b)]));
      const seconds = Object.fromEntries(hotspots.map(({ name, seconds }) => [name, seconds]));
      const shareOf = (samples) => expect.closeTo((ms / 1000) * (samples / (a + b)), 9);
      expect(seconds).toEqual({ a: shareOf(a), b: shareOf(b) });
    }),
    { seed: 1 },
  );
});
