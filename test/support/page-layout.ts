// What a reader would see as wrong with a page's layout, and what axe-core finds.
import axe from "axe-core";

export const SCREENS = [
  { viewport: { width: 390, height: 844 }, colorScheme: "dark", hasTouch: true },
  { viewport: { width: 1280, height: 800 }, colorScheme: "light" },
];

/** Runs in the page. Frames and the names in legends are shortened on purpose, with an ellipsis and a tooltip. */
function faultsOfLayout() {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const [faults, boxes] = [[], []];
  while (walker.nextNode()) {
    const { currentNode: node } = walker;
    const [text, parent] = [node.data.trim(), node.parentElement];
    if (!text || !parent.checkVisibility() || parent.closest(".frame, .label, select")) continue;
    const clip = { left: 0, right: document.documentElement.clientWidth, top: -Infinity, bottom: Infinity };
    for (let outer = parent; outer; outer = outer.parentElement) {
      if (getComputedStyle(outer).overflow === "visible") continue;
      const { left, right, top, bottom } = outer.getBoundingClientRect();
      Object.assign(clip, { left: Math.max(clip.left, left), right: Math.min(clip.right, right) });
      Object.assign(clip, { top: Math.max(clip.top, top), bottom: Math.min(clip.bottom, bottom) });
    }
    const range = document.createRange();
    range.setStart(node, node.data.indexOf(text));
    range.setEnd(node, node.data.indexOf(text) + text.length);
    for (const { left, right, top, bottom } of range.getClientRects()) {
      // A long table scrolls down, which hides whole rows.
      const isCutBelow = bottom > clip.bottom + 1 && !parent.closest(".scroll");
      if (left < clip.left - 1 || right > clip.right + 1 || isCutBelow) faults.push(`cut: ${text}`);
      if (bottom <= clip.bottom) boxes.push({ node, text, left, right, top, bottom });
    }
  }
  boxes.sort((a, b) => a.top - b.top);
  boxes.forEach((a, at) => {
    for (let next = at + 1; boxes[next]?.top < a.bottom - 4; next++) {
      const b = boxes[next];
      if (a.node !== b.node && Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1)
        faults.push(`overlap: ${a.text} and ${b.text}`);
    }
  });
  return faults;
}

export const layoutFaultsOf = (page) => page.evaluate(faultsOfLayout);

export async function seriousViolationsOf(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}

export const isInView = (locator) =>
  locator.evaluate((node) => {
    const { top, bottom, left, right } = node.getBoundingClientRect();
    return bottom > top && top >= 0 && bottom <= innerHeight + 1 && left >= 0 && right <= innerWidth + 1;
  });
