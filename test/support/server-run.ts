import { generateServerRun, logNormal, seededRandom } from "../../scripts/generate-server-run.mjs";
import { scratchDir } from "./process.js";

/** Two minutes of a server with two routes. Its requests take `slowing(t)` times as long as usual. */
export function serverRun({
  rate = 40,
  slowing = () => 1,
  hasFailed = undefined,
  seed = 1,
  unreadSeconds = undefined,
} = {}) {
  const factor = logNormal(seededRandom(seed), 0.2);
  const route = (seconds) => ({
    rate: () => rate / 2,
    seconds: (t) => seconds * slowing(t) * factor(),
    hasFailed,
    unreadSeconds,
  });
  const folder = scratchDir();
  generateServerRun(folder, {
    seconds: 120,
    routes: { "POST /v1/embeddings": route(0.02), "GET /items/:id": route(0.01) },
  });
  return folder;
}
