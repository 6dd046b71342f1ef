// Serves the page of one run, on loopback. It has no route that names a file.
import { once, setMaxListeners } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { nowMs } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { RunError } from "../../reader/files/lines.js";
import type { LiveRun } from "../../reader/live-run.js";
import { placesOf, renderPage } from "./html.js";
import { LivePage } from "./live-page.js";
import { fetchedDetailOf } from "./page-data.js";

// With any port, since a tunnel may have its own. Another name is a site that has pointed its DNS here.
const OWN_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;
const LAST_UPDATE_MS = 2000;
// A hidden tab's timers are slowed to one a minute, so it is the server that waits between its updates.
const [HIDDEN_PAUSE_MS, CLOSING_PAUSE_MS] = [4000, 100];

type Answer = [status: number, type: "text/plain" | "text/html" | "application/json", body: string];

export class PageServer {
  readonly #server = createServer((request, response) => this.#respond(request, response));
  #page: LivePage | null = null;
  /** By its own id, each page that has asked of late, with the version that it says it has. */
  readonly #readers = new Map<string, { known: string | null; askedMs: number }>();
  readonly #closing = new AbortController();

  constructor() {
    // Each hidden tab waits on it.
    setMaxListeners(0, this.#closing.signal);
  }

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

  /** `runOf` is asked for each answer. */
  serve(runOf: () => LiveRun): void {
    this.#page = new LivePage(runOf);
  }

  /** The pages that are open first get the run's last state. One that is slow to take it is not waited for long. */
  async close(): Promise<void> {
    this.#closing.abort();
    // Writing a long report has kept their requests waiting, so they only seem absent.
    if (this.#readers.size > 0) await sleep(2 * CLOSING_PAUSE_MS);
    this.#forgetAbsentReaders();
    const isBehind = () =>
      [...this.#readers.values()].some(({ known }) => this.#page?.run.goesOn || known !== this.#page?.version);
    try {
      for (const start = nowMs(); nowMs() - start < LAST_UPDATE_MS && isBehind(); ) await sleep(50);
    } catch {
      // The run cannot be read, so there is no last state.
    }
    await Promise.race([once(this.#server.close(), "close"), sleep(200)]);
    this.#server.closeAllConnections();
  }

  #forgetAbsentReaders(): void {
    for (const [id, { askedMs }] of this.#readers)
      if (nowMs() - askedMs > HIDDEN_PAUSE_MS + LAST_UPDATE_MS) this.#readers.delete(id);
  }

  async #respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    let answer: Answer;
    try {
      answer = await this.#answer(request);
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

  async #answer({ headers, method, url = "" }: IncomingMessage): Promise<Answer> {
    if (!OWN_HOST.test(headers.host ?? "")) return [403, "text/plain", "Open this page as 127.0.0.1 or localhost."];
    if (method !== "GET" && method !== "HEAD") return [405, "text/plain", "Only GET is served."];
    const [route, search] = url.split("?");
    if (route !== "/" && route !== "/update" && route !== "/detail") return [404, "text/plain", "The page is at /."];
    const [page, query] = [this.#page, new URLSearchParams(search)];
    if (!page) return [503, "text/plain", "The run is not being recorded."];
    if (route === "/update") return this.#update(page, query);
    const { report, model } = page.run;
    if (route === "/") return [200, "text/html", renderPage(page.update)];
    const [from, to] = [Number(query.get("from")), Number(query.get("to"))];
    const detail = to > from && fetchedDetailOf(model, placesOf(report), query.get("view") ?? "", from, to);
    return detail ? [200, "application/json", JSON.stringify(detail)] : [400, "text/plain", "No such view or range."];
  }

  async #update(page: LivePage, query: URLSearchParams): Promise<Answer> {
    const [reader, known] = [query.get("reader"), query.get("known")];
    this.#forgetAbsentReaders();
    if (reader) this.#readers.set(reader, { known, askedMs: nowMs() });
    if (query.has("hidden"))
      await sleep(HIDDEN_PAUSE_MS, null, { signal: this.#closing.signal }).catch(() => sleep(CLOSING_PAUSE_MS));
    return known === page.version ? [204, "text/plain", ""] : [200, "application/json", page.json];
  }
}
