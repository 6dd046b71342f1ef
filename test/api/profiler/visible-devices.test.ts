import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseVisibleDevices, uuidOf } from "../../../src/probe/devices/visible-devices.js";

const card = (index, uuid, bus, instances = []) => ({ index, uuid, pciBusId: `0:${bus}`, fault: null, instances });
const cards = [card(0, "GPU-aa11", 1), card(1, "GPU-aa22", 2), card(2, "GPU-bb33", 3)];
const parse = (variable, list = cards) => parseVisibleDevices(list, variable).map(uuidOf);

describe("CUDA_VISIBLE_DEVICES", () => {
  // The rules and the examples are those of the CUDA Programming Guide.
  test.each([
    [undefined, ["GPU-aa11", "GPU-aa22", "GPU-bb33"]],
    ["", []],
    ["2,1", ["GPU-bb33", "GPU-aa22"]],
    [" 2, 1", ["GPU-bb33", "GPU-aa22"]],
    ["0,2,-1,1", ["GPU-aa11", "GPU-bb33"]],
    ["0,7,1", ["GPU-aa11"]],
    ["0,0", []],
    ["GPU-bb,GPU-aa22", ["GPU-bb33", "GPU-aa22"]],
    ["GPU-aa", []],
    ["NoDevFiles", []],
  ])("%j shows %j", (variable, expected) => expect(parse(variable)).toEqual(expected));

  test("counts by PCI bus, not by NVML's index", () => {
    expect(parse("0", [card(0, "GPU-a", 9), card(1, "GPU-b", 2)])).toEqual(["GPU-b"]);
  });

  test("finds a MIG instance in each of its spellings", () => {
    const instance = (uuid, gpuInstance) => ({ uuid, gpuInstance, computeInstance: 0 });
    const mig = [card(0, "GPU-aa11", 1, [instance("MIG-c1", 1), instance("MIG-d2", 5)])];
    const chosen = ["MIG-d2", "MIG-GPU-aa11/5/0", "0", "MIG-GPU-aa11/6/0"].map((variable) => parse(variable, mig));
    expect(chosen).toEqual([["MIG-d2"], ["MIG-d2"], ["MIG-c1"], []]);
  });

  test("gives any order of indices and UUIDs back, whatever follows an invalid entry", () => {
    const order = fc.shuffledSubarray(cards);
    const property = fc.property(order, fc.boolean(), fc.string(), (chosen, byUuid, rest) => {
      const variable = [...chosen.map((each) => (byUuid ? each.uuid : each.index)), "-1", rest].join(",");
      expect(parse(variable)).toEqual(chosen.map((each) => each.uuid));
    });
    fc.assert(property, { seed: 1 });
  });

  test("gives distinct, real devices for any text", () => {
    const piece = fc.oneof(
      fc.constantFrom(",", "0", "1", "2", "GPU-", "MIG-", "aa", "/", " ", "-"),
      fc.string({ unit: "binary" }),
    );
    const property = fc.property(fc.array(piece), (pieces) => {
      const uuids = parse(pieces.join(""));
      expect(cards.filter((each) => uuids.includes(each.uuid))).toHaveLength(uuids.length);
    });
    fc.assert(property, { seed: 2, numRuns: 5000 });
  });
});
