// Serves the page of one run, on loopback. It has no route that names a file.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { nowMs } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { RunError } from "../../reader/files/lines.js";
import { LiveRun } from "../../reader/live-run.js";
import type { Update } from "./browser/data.js";
import { partsOf, placesOf, renderPage } from "./html.js";
import { toMarkup } from "./markup.js";
import { fetchedDetailOf, pageDataOf } from "./page-data.js";

// With any port, since a tunnel may have its own. Another name is a site that has pointed its DNS here.
const OWN_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;
const LAST_UPDATE_MS = 2000;

type Answer = [status: number, type: "text/plain" | "text/html" | "application/json", body: string];

export class PageServer {
  readonly #server = createServer((request, response) => this.#respond(request, response));
  #open: (() => LiveRun) | null = null;
  #run: LiveRun | null = null;
  #latest: { update: Update; json: string } | null = null;
  #askedMs = -Infinity;
  #sentVersion = "";

  /** Gives the page's address. Port 0 is any that is free. */
  async listen(port: number): Promise<string> {
    try {
      await once(this.#server.listen(port, "127.0.0.1"), "listening");
    } catch (error) {
      throw new RunError(
        `The page cannot be served on port ${port}: ${messageOf(error)}. Give another, or --serve alone.`,
      );
    }
    // Such as too many open files, which only costs a request.
    this.#server.on("error", () => {});
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/`;
  }

  /** Nothing is read until a page asks. */
  serve(run: LiveRun | string): void {
    this.#open = () => (typeof run === "string" ? new LiveRun(run) : run);
  }

  /** A page that is open first gets the run's last state. */
  async close(): Promise<void> {
    const start = nowMs();
    const isBehind = () => this.#run?.report.state === "running" || this.#sentVersion !== this.#run?.version;
    try {
      while (start - this.#askedMs < LAST_UPDATE_MS && nowMs() - start < LAST_UPDATE_MS && isBehind()) await sleep(50);
    } catch {
      // The run cannot be read, so there is no last state.
    }
    await Promise.race([once(this.#server.close(), "close"), sleep(200)]);
    this.#server.closeAllConnections();
  }

  #respond(request: IncomingMessage, response: ServerResponse): void {
    let answer: Answer;
    try {
      answer = this.#answer(request);
    } catch (error) {
      answer = [503, "text/plain", messageOf(error)];
    }
    const [status, type, body] = answer;
    response.writeHead(status, {
      "Content-Type": `${type}; charset=utf-8`,
      "Cache-Control": "no-store",
      "X-Content-Type-Options": "nosniff",
      "Cross-Origin-Resource-Policy": "same-origin",
    });
    response.end(body);
  }

  #answer({ headers, method, url = "" }: IncomingMessage): Answer {
    if (!OWN_HOST.test(headers.host ?? "")) return [403, "text/plain", "Open this page as 127.0.0.1 or localhost."];
    if (method !== "GET" && method !== "HEAD") return [405, "text/plain", "Only GET is served."];
    const [route, search] = url.split("?");
    if (route !== "/" && route !== "/update" && route !== "/detail") return [404, "text/plain", "The page is at /."];
    if (!this.#open) return [503, "text/plain", "The run is not being recorded."];
    this.#run ??= this.#open();
    const [{ model, report, version }, query] = [this.#run, new URLSearchParams(search)];
    if (route === "/detail") {
      const [from, to] = [Number(query.get("from")), Number(query.get("to"))];
      const detail = to > from && fetchedDetailOf(model, placesOf(report), query.get("view") ?? "", from, to);
      return detail ? [200, "application/json", JSON.stringify(detail)] : [400, "text/plain", "No such view or range."];
    }
    [this.#askedMs, this.#sentVersion] = [nowMs(), version];
    if (query.get("known") === version) return [204, "text/plain", ""];
    if (this.#latest?.update.data.version !== version) {
      const data = { ...pageDataOf(model, placesOf(report), true), version };
      const parts = Object.entries(partsOf(report)).map(([id, content]) => [id, toMarkup(content)]);
      const update = { data, parts: Object.fromEntries(parts) };
      this.#latest = { update, json: JSON.stringify(update) };
    }
    const { update, json } = this.#latest;
    return route === "/" ? [200, "text/html", renderPage(model, report, update.data)] : [200, "application/json", json];
  }
}
