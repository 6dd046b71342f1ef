// The rows that checks yield. `pass` is null for a figure with no right answer, and for a check whose reference is not here.
export const same = (check, expected, found) => ({ check, expected, found, pass: found === expected });
export const near = (check, expected, found, tolerance) => ({
  check,
  expected,
  tolerance,
  found,
  pass: found !== null && Math.abs(found - expected) <= tolerance,
});
export const noted = (check, found) => ({ check, found, pass: null });
export const skipped = (check, needs) => ({ check, skipped: `needs ${needs}`, pass: null });
