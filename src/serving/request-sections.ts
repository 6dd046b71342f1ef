// A section for each request, so that what a request runs lies under it.
import type { Core } from "../core/core.js";
import { watchRequests } from "./http-requests.js";

/** It lasts for the rest of the thread. */
export function addRequestSections({ sections }: Core): void {
  watchRequests((request) => {
    const span = sections.begin(request.route, "body", { isTopLevel: true });
    request.handleInside((body) => sections.runInside(span, body, undefined));
    request.whenEnded(() => sections.end(span));
  });
}
