/** Of a budget against what planted-job.mjs has printed: the worst part's error in points, and the sum's in percent. */
export function errorsOf(timeBudget, { total, seconds }) {
  const sumOf = (parts) => parts.reduce((sum, part) => sum + part.seconds, 0);
  const points = Object.entries(seconds).map(([name, truth]) => {
    const own = timeBudget.filter((part) => part.name.startsWith(name));
    return 100 * Math.abs(sumOf(own) / sumOf(timeBudget) - truth / total);
  });
  return { part: Math.max(...points), sum: 100 * Math.abs(sumOf(timeBudget) / total - 1) };
}
