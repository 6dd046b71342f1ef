// A section for each request, so that what a request runs lies under it.
import { shielded } from "../adapters/shielded.js";
import type { Core } from "../core.js";
import { REQUESTS } from "./arrival.js";
import { watchRequests } from "./http-requests.js";

/** It lasts for the rest of the thread. */
export function addRequestSections({ sections }: Core): void {
  watchRequests((request) => {
    const { route } = request;
    const span = sections.begin(route.name, "body", { isTopLevel: true });
    span.arrivedMs = request.startMs;
    span.nameNow = () => shielded(REQUESTS, () => route.name) ?? span.name;
    request.handleInside((body) => sections.runInside(span, body, undefined));
    request.whenEnded(() => sections.end(span));
  });
}
