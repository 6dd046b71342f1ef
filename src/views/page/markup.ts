// HTML in which users' text stays text, and the frame of a page that needs no network.
import { createHash } from "node:crypto";
import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf } from "../../base/errors.js";
import { packagePath } from "../../base/package-files.js";
import { printable } from "../../base/printable.js";
import { RunError } from "../../reader/files/lines.js";
import { type PageData, titleOf } from "./browser/data.js";

/** Markup, as against text. */
export class Html {
  constructor(readonly markup: string) {}
}

export type Content = Html | string | number | false | null | Content[];

export function toMarkup(content: Content): string {
  if (Array.isArray(content)) return content.map(toMarkup).join("");
  if (content instanceof Html) return content.markup;
  if (content === false || content === null) return "";
  return printable(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Whatever is put in is escaped, unless it came from here. */
export const html = (parts: TemplateStringsArray, ...contents: Content[]) =>
  new Html(String.raw({ raw: parts }, ...contents.map(toMarkup)));

/** The part of a page that its script fills with charts. */
export const renderTimeline = (title: string, help: string) => html`<section id="timeline">
<div class="toolbar"><h2>${title}</h2><select id="view" aria-label="What to chart" hidden></select>
<output id="range"></output>
<label id="axis"><input type="checkbox"> Metrics by step</label><label id="scale"><input type="checkbox"> Log scale</label>
<span class="keys"><button type="button" data-key="ArrowLeft" aria-label="Earlier">←</button><button type="button" data-key="ArrowRight" aria-label="Later">→</button>
<button type="button" data-key="+" aria-label="Zoom in">+</button><button type="button" data-key="-" aria-label="Zoom out">−</button>
<button type="button" data-key="0">Whole run</button></span></div>
<nav id="moments" aria-label="Moments"></nav><div id="cursor-bar"><output id="cursor" class="card" aria-live="polite"></output></div>
<div id="charts" class="card" tabindex="0" role="group" aria-label="Charts" aria-describedby="help"><noscript>The charts need JavaScript.</noscript></div>
<p class="note" id="left-out"></p><p class="note" id="help">Point or tap to read values, or step through them with the keys , and . (comma and full stop).
Drag to zoom and double-click to reset, or use + − ← → and 0. ${help}</p></section>`;

export function renderFrame(title: string[], heading: Content, main: Content, data: PageData): string {
  const asset = (name: string) => readFileSync(packagePath(`dist/${name}`), "utf8");
  const script = asset("page.js");
  const hash = createHash("sha256").update(script).digest("base64");
  const policy = `default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-${hash}'${data.live ? "; connect-src 'self'" : ""}`;
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}"><link rel="icon" href="data:,">
<title>${titleOf(title)}</title><style>${new Html(asset("page.css"))}</style></head>
<body><header><div><p class="brand">tensorglass</p>${heading}</div>
<button type="button" id="theme">Light / dark</button></header>
<main>${main}</main>
<script type="application/json" id="data">${new Html(JSON.stringify(data).replaceAll("<", "\\u003c"))}</script>
<script>${new Html(script)}</script></body></html>
`.markup;
}

/** Aside first, so that a browser never gets half a page. Returns the path. */
export function savePage(page: string, file: string): string {
  const aside = `${file}.${process.pid}.tmp`;
  try {
    writeFileSync(aside, page);
    renameSync(aside, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).syscall !== "open") rmSync(aside, { force: true });
    throw new RunError(`${file} cannot be written: ${messageOf(error)}. Choose another place with --out.`);
  }
  return resolve(file);
}
