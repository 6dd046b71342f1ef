// Takes the reader, and the keyboard's focus, to what proves a finding.
import type { Place } from "./data.js";

export const tableOf = (id: string) => document.querySelector<HTMLElement>(`#tables #${CSS.escape(id)} .scroll`);

export function markRows({ show, mark }: Place): void {
  for (const row of document.querySelectorAll("tr.marked")) row.classList.remove("marked");
  for (const cell of (show && tableOf(show)?.querySelectorAll("td.text")) || [])
    if (cell.textContent.trim() === mark) cell.parentElement?.classList.add("marked");
}

export function goToEvidence(evidence: HTMLElement): void {
  for (const each of document.querySelectorAll(".shown")) each.classList.remove("shown");
  evidence.classList.add("shown");
  // A flame graph or a table is read from its top, as far as that leaves the evidence in view.
  const section = evidence.closest("#flame, #tables section");
  section?.scrollIntoView();
  (evidence.querySelector(".marked") ?? evidence).scrollIntoView({ block: section ? "nearest" : "center" });
  evidence.focus({ preventScroll: true });
}
