// The source line of a running frame.

import { formatSite, type Site } from "./site.js";
import { sourceOf } from "./source-maps.js";

const sitesByPosition = new Map<string, Site>();
const sitesByLine = new Map<string, Site>();

/** Gives one object for each line, so that sites can be counted by identity. */
export function siteOf(frame: NodeJS.CallSite, name: string): Site {
  const [line, column] = [frame.getLineNumber() ?? 0, frame.getColumnNumber() ?? 0];
  const position = `${name}:${line}:${column}`;
  const known = sitesByPosition.get(position);
  if (known) return known;
  const found = sourceOf(name, line, column, frame);
  const site = sitesByLine.get(formatSite(found)) ?? found;
  sitesByLine.set(formatSite(site), site);
  sitesByPosition.set(position, site);
  return site;
}
