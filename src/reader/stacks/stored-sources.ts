// The sources of a job that was killed before it could say where its sampled places lie.
import { statSync } from "node:fs";
import { hostname } from "node:os";
import { ownRoot } from "../../base/sources/own-root.js";
import { toPath } from "../../base/sources/source-maps.js";
import type { Header } from "../../format/records.js";
import { mappedSourceOf, unmappedSourceOf } from "../../format/stacks/raw-stacks.js";
import type { Sources } from "../../format/stacks/survivors.js";

/** A file is read only on the job's machine, and only if it has not changed since the job began. */
export function storedSources({ host, startUnixSeconds }: Header): Sources {
  const root = ownRoot() ?? "";
  const canRead = (file: string) => {
    try {
      if (host !== hostname()) return false;
      const stats = statSync(file);
      return stats.isFile() && stats.mtimeMs <= 1000 * startUnixSeconds;
    } catch {
      return false;
    }
  };
  return {
    canRead,
    of(site) {
      const unmapped = unmappedSourceOf(site, root);
      return unmapped.kind === "user" && canRead(toPath(site.script)) ? mappedSourceOf(site, root) : unmapped;
    },
  };
}
