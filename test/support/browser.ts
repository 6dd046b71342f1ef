import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { findProgram } from "../../scripts/steps.mjs";
import { describeWith } from "./tools.js";

const executablePath = findProgram("chromium", "chromium-browser", "google-chrome");

/** `body` gets a function that opens a file or an address. A console message, an error or a request elsewhere fails the test. */
export function describeInBrowser(title, body) {
  describeWith("chromium", executablePath, title, () => {
    let browser = null;
    beforeAll(async () => {
      const args = ["--disable-background-networking", "--disable-component-update"];
      browser = await chromium.launch({ executablePath, args });
    });
    afterAll(() => browser.close());
    body(async (place, options) => {
      const url = /^(http|file):/.test(place) ? place : pathToFileURL(place).href;
      const page = await browser.newPage(options);
      const trouble = [];
      page
        .on("console", (message) => message.text().includes("net::ERR_") || trouble.push(message.text()))
        .on("pageerror", (error) => trouble.push(error.message))
        .on("request", (request) => request.url().startsWith(url.split("#")[0]) || trouble.push(request.url()));
      onTestFinished(async () => {
        await page.close();
        expect(trouble).toEqual([]);
      });
      await page.goto(url);
      return page;
    });
  });
}

export const pictures = (page) => page.$$eval("canvas", (all) => all.map((canvas) => canvas.toDataURL()));
export const rowOf = (page, title) =>
  page.locator(".row", { has: page.locator(".title").getByText(title, { exact: true }) });
export const valuesOf = (page, title) => rowOf(page, title).locator(".value").allTextContents();
export const cursorOf = (page) => page.locator("#cursor").textContent();

/** Resolves once the page has taken the new place. */
export const goTo = (page, hash) =>
  page.evaluate(
    (next) =>
      new Promise((resolve) => {
        addEventListener("hashchange", () => resolve(), { once: true });
        location.hash = next;
      }),
    hash,
  );

export async function follow(page, link) {
  await goTo(page, new URL(await link.evaluate((node) => node.href)).hash);
}

/** The figures at the top, by their titles. */
export const tilesOf = (page) =>
  page.$$eval("#lead dt", (all) =>
    Object.fromEntries(all.map((title) => [title.textContent, title.nextSibling.firstChild.textContent.trim()])),
  );

/** As a browser prints: it tells the page, and only then lays it out for A4 with margins of 1 cm. */
export async function layOutForPaper(page) {
  await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
  await page.evaluate(() => addEventListener("resize", (event) => event.stopImmediatePropagation(), true));
  await page.emulateMedia({ media: "print" });
  await page.setViewportSize({ width: 718, height: 1040 });
}
