// The fields that several records have.
import * as v from "valibot";
import type { Figure } from "../figures/figure.js";

// The limits are far past any real figure, and small enough for sums and products to stay finite.
export const number = v.pipe(v.number(), v.gtValue(-1e30), v.ltValue(1e30));
export const amount = v.pipe(v.number(), v.minValue(0), v.ltValue(1e30));
export const seconds = v.pipe(v.number(), v.gtValue(-1e10), v.ltValue(1e10));
export const duration = v.pipe(v.number(), v.minValue(0), v.ltValue(1e10));
export const whole = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
export const text = v.string();

// A stored figure need not have a reason, though a `Figure` that is not measured always has one.
export const figure = v.variant("quality", [
  v.object({ quality: v.picklist(["measured", "estimated"]), value: number, reason: v.nullable(text) }),
  v.object({ quality: v.literal("unavailable"), value: v.null(), reason: v.nullable(text) }),
]) as v.GenericSchema<Figure>;

export const line = v.object({ file: text, line: whole });

/** Groups of `size` numbers in one flat list. A day has millions, so they are checked in one plain loop. */
export const groupsOf = (size: number) =>
  v.custom<number[]>(
    (list) =>
      Array.isArray(list) &&
      list.length % size === 0 &&
      list.every((each) => typeof each === "number" && each >= 0 && each < 1e13),
  );

/** What the job keeps making and does not release. */
export const unreleased = v.object({
  kind: v.picklist(["session", "gpuBuffer", "model", "context", "sequence"]),
  framework: text,
  model: text,
  site: v.nullable(line),
  made: whole,
  alive: whole,
  bytes: v.nullable(amount),
  /** The library had none left to give, though none was in use. */
  isExhausted: v.optional(v.boolean()),
});
