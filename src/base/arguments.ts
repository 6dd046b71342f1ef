// Checks of what users pass. Each error names the argument, what is allowed and what came.

import { inspect } from "node:util";
import { redactUrls } from "./redact.js";

export function show(value: unknown): string {
  const safe = typeof value === "string" ? redactUrls(value) : value;
  return redactUrls(
    inspect(safe, { depth: 0, maxArrayLength: 5, maxStringLength: 60, breakLength: Number.POSITIVE_INFINITY }),
  );
}

export function invalid(name: string, allowed: string, value: unknown): TypeError {
  return new TypeError(`tensorglass: ${name} must be ${allowed}, but it is ${show(value)}.`);
}

export interface Rule {
  allowed: string;
  accepts(value: unknown): boolean;
}

export const aBoolean: Rule = { allowed: "true or false", accepts: (value) => typeof value === "boolean" };
export const aFunction: Rule = { allowed: "a function", accepts: (value) => typeof value === "function" };
export const anObject: Rule = { allowed: "an object", accepts: (value) => typeof value === "object" && value !== null };
export const anyNumber: Rule = { allowed: "a number", accepts: (value) => typeof value === "number" };
export const aText: Rule = {
  allowed: "a string that is not empty",
  accepts: (value) => typeof value === "string" && value.trim() !== "",
};

export function aNumber(min = Number.NEGATIVE_INFINITY, max = Number.POSITIVE_INFINITY): Rule {
  const range = Number.isFinite(max) ? ` from ${min} to ${max}` : Number.isFinite(min) ? `, ${min} or more` : "";
  return {
    allowed: `a finite number${range}`,
    accepts: (value) => typeof value === "number" && Number.isFinite(value) && value >= min && value <= max,
  };
}

export function anInteger(min: number, max = Number.POSITIVE_INFINITY): Rule {
  const number = aNumber(min, max);
  return {
    allowed: number.allowed.replace("finite", "whole"),
    accepts: (value) => Number.isInteger(value) && number.accepts(value),
  };
}

export function oneOf(...choices: unknown[]): Rule {
  // Not `show`, since rules are made at import and in each step, and `inspect` is slow.
  const shown = choices.map((choice) => (typeof choice === "string" ? `'${choice}'` : String(choice)));
  return { allowed: `one of ${shown.join(", ")}`, accepts: (value) => choices.includes(value) };
}

export function aListOf(item: Rule): Rule {
  return {
    allowed: `an array whose items are each ${item.allowed}`,
    accepts: (value) => Array.isArray(value) && value.every((each) => item.accepts(each)),
  };
}

export function aRecordOf(item: Rule): Rule {
  return {
    allowed: `an object whose values are each ${item.allowed}`,
    accepts: (value) =>
      anObject.accepts(value) &&
      !Array.isArray(value) &&
      Object.values(value as object).every((each) => item.accepts(each)),
  };
}

export function either(...rules: Rule[]): Rule {
  return {
    allowed: rules.map((rule) => rule.allowed).join(", or "),
    accepts: (value) => rules.some((rule) => rule.accepts(value)),
  };
}

export function withMethods(description: string, ...methods: string[]): Rule {
  return {
    allowed: description,
    accepts: (value) => methods.every((method) => typeof (value as Record<string, unknown>)?.[method] === "function"),
  };
}

export function check(name: string, value: unknown, rule: Rule): void {
  if (!rule.accepts(value)) throw invalid(name, rule.allowed, value);
}

/** An option left `undefined` is not checked, and one that has no rule is taken for a typing slip. */
export function checkOptions<T extends object>(owner: string, options: T, rules: Record<keyof T, Rule>): void {
  if (!anObject.accepts(options) || Array.isArray(options)) {
    throw invalid(`the options of ${owner}`, "an object", options);
  }
  for (const [key, value] of Object.entries(options)) {
    if (!Object.hasOwn(rules, key)) {
      throw new TypeError(`tensorglass: ${owner} has no option ${show(key)}. It has ${Object.keys(rules).join(", ")}.`);
    }
    if (value !== undefined) check(`the option ${key} of ${owner}`, value, rules[key as keyof T]);
  }
}
