import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { intercept } from "../../src/base/intercept.js";
import { Replacements } from "../../src/base/replacements.js";

test("wrappers come off in any order, on objects and prototypes, across copies of the package", async () => {
  vi.resetModules();
  const copies = [intercept, (await import("../../src/base/intercept.js")).intercept];
  expect(copies[0]).not.toBe(copies[1]);
  const aWrapper = fc.record({ copy: fc.nat(1), onPrototype: fc.boolean(), turn: fc.nat() });
  fc.assert(
    fc.property(fc.array(aWrapper, { maxLength: 6 }), (wrappers) => {
      class Subject {
        callers() {
          return [];
        }
      }
      const subject = new Subject();
      const before = Object.getOwnPropertyDescriptors(Subject.prototype);
      const live = wrappers.map(({ copy, onPrototype, turn }, id) => {
        const wrap = (next) => () => [id, ...next()];
        return { id, turn, undo: copies[copy](onPrototype ? Subject.prototype : subject, "callers", wrap) };
      });
      for (live.sort((a, b) => a.turn - b.turn); live.length > 0; live.pop().undo()) {
        expect(subject.callers().sort()).toEqual(live.map(({ id }) => id).sort());
        expect(Object.keys(subject)).toEqual([]);
      }
      expect(Reflect.ownKeys(subject)).toEqual([]);
      expect(Object.getOwnPropertyDescriptors(Subject.prototype)).toEqual(before);
    }),
    { seed: 1 },
  );
});

test("replaced methods come back in any order, and someone else's later wrapper stays", () => {
  const around = (id) => (next) => () => [id, ...next()];
  fc.assert(
    fc.property(fc.shuffledSubarray([0, 1, 2, 3], { minLength: 4 }), (order) => {
      const callers = () => [];
      const subject = { callers };
      const sets = [0, 1, 2, 3].map(() => new Replacements());
      for (const [id, set] of sets.entries()) set.put("callers", subject, "callers", around(id));
      for (const [done, id] of order.entries()) {
        expect(subject.callers()).toEqual(expect.arrayContaining(order.slice(done)));
        expect(sets[id].takeOff()).toBe(id === Math.max(...order.slice(done)));
      }
      expect(subject.callers).toBe(callers);
    }),
    { seed: 1 },
  );
  const [set, subject, theirs] = [new Replacements(), { callers: () => [] }, () => ["theirs"]];
  set.put("callers", subject, "callers", around(0));
  subject.callers = theirs;
  expect([set.takeOff(), subject.callers]).toEqual([false, theirs]);
});
