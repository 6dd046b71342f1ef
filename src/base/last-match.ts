// RegExp.$1 and its kin hold the thread's last match, which code that interrupts the job must leave as it was.

/** Runs `body`, and then matches the job's text again so that they read as before. */
export function keepingLastMatch(body: () => void): void {
  const { lastMatch, leftContext, rightContext } = RegExp;
  const groups = [1, 2, 3, 4, 5, 6, 7, 8, 9].map((number) => RegExp[`$${number}` as "$1"]);
  try {
    body();
  } finally {
    const text = leftContext + lastMatch + rightContext;
    // Only a group's text can be read, so any place that has it will do.
    const captures = groups
      .slice(0, groups.findLastIndex(Boolean) + 1)
      .map((group) => `(?=[^]{${text.indexOf(group)}}([^]{${group.length}}))`);
    const again = new RegExp(`(?<=^${captures.join("")}[^]{${leftContext.length}})[^]{${lastMatch.length}}`, "y");
    again.lastIndex = leftContext.length;
    again.test(text);
  }
}
