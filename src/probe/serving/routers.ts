// Learns from a router which of its templates a request has matched. Express leaves that on the request. The others keep it to
// themselves, so one method of each is wrapped, which they call as soon as the request arrives.
import { createRequire } from "node:module";
import { intercept } from "../../base/intercept.js";
import { loadedModules } from "../../base/package-files.js";
import { shielded } from "../adapters/shielded.js";
import { type Arrival, REQUESTS } from "./arrival.js";

type Methods = Record<string, (...args: unknown[]) => unknown>;
type Class = { prototype: Methods };
type HonoMatch = [[[handler: unknown, route: { method: string; path: string }]][]];

/** Of the request that arrived last, until its router has been heard. */
let unrouted: { template?: () => unknown } | null = null;
const tapped = new WeakSet<object>();
const honoFolders = new Set<string>();

/** `read` gets the method's result, each time that the template is asked for. */
function tap<Result>(target: Methods | undefined, name: string, read: (result: Result) => unknown): void {
  if (typeof target?.[name] !== "function" || tapped.has(target)) return;
  tapped.add(target);
  intercept(
    target,
    name,
    (next) =>
      function (this: Methods, ...args) {
        const result = next?.apply(this, args);
        if (unrouted) unrouted.template = () => read(result as Result);
        unrouted = null;
        // Hono's router gives itself a faster method at its first call.
        if (this !== target && Object.hasOwn(this, name)) shielded(REQUESTS, () => tap(this, name, read));
        return result;
      },
  );
}

/** Middleware is matched too, mostly for every method and by a wildcard. */
function templateOfHono([matches]: HonoMatch): string | undefined {
  const routes = matches.map(([[, route]]) => route);
  const exact = routes.filter(({ path }) => !path.includes("*"));
  const isOfMethod = ({ method }: { method: string }) => method !== "ALL";
  return (exact.find(isOfMethod) ?? exact.at(-1) ?? routes.findLast(isOfMethod))?.path;
}

function tapHono({ SmartRouter, PatternRouter }: Record<string, Class | undefined>): void {
  tap((SmartRouter ?? PatternRouter)?.prototype, "match", templateOfHono);
}

/** Node does not list ES modules, so Hono is looked up from the job's file that imports it. */
export function tapImportedRouter(name: string, importer: string): void {
  if (!/^(?:hono(?:\/\w+)?|@hono\/[\w-]+)$/.test(name)) return;
  try {
    const require = createRequire(importer);
    const folder = require.resolve("hono").replace(/\/cjs\/index\.js$/, "");
    if (honoFolders.has(folder)) return;
    honoFolders.add(folder);
    for (const kind of ["smart", "pattern"]) tapHono(require(`${folder}/router/${kind}-router/router.js`));
  } catch {
    // Its routes are then named by the job's literals alone.
  }
}

export function tapLoadedRouters(): void {
  const loaded = <Exports>(file: RegExp) => loadedModules(file) as Exports[];
  for (const { prototype } of loaded<Class>(/\/find-my-way\/index\.js$/))
    tap(prototype, "find", (found: { store?: { config?: { url?: string } } } | null) => found?.store?.config?.url);
  for (const { prototype } of loaded<Class>(/\/koa\/lib\/application\.js$/))
    tap(prototype, "createContext", (context: { _matchedRoute?: unknown }) => context._matchedRoute);
  for (const { Server } of loaded<{ Server?: Class }>(/\/@grpc\/grpc-js\/build\/src\/server\.js$/))
    tap(Server?.prototype, "_retrieveHandler", (handler: { path?: string } | null) => handler?.path);
  for (const exports of loaded<Record<string, Class>>(/\/hono\/dist\/cjs\/router\/\w+-router\/router\.js$/))
    tapHono(exports);
}

/** Call it just before the server gets the request. The result gives null for as long as no template has matched. */
export function followRouting({ body }: Arrival): () => string | null {
  const routing: NonNullable<typeof unrouted> = {};
  unrouted = routing;
  return () => {
    const template = routing.template?.() ?? (body as { route?: { path?: unknown } }).route?.path;
    return typeof template === "string" ? template : null;
  };
}
