// The rights that a rank needs on the server, and how to say which of them is missing.

/** Every key and channel starts with this and a colon. */
export const NAMESPACE = "tensorglass";

// A harmless use of each command that the script of rounds.ts calls, with the arguments that follow the key.
// SET comes last, so that the key expires whichever of the others is refused.
const SCRIPT_CALLS = {
  hset: ["field", 1],
  hsetnx: ["field", 1],
  hget: ["field"],
  hexists: ["field"],
  hlen: [],
  hgetall: [],
  pexpire: [1],
  del: [],
  get: [],
  publish: [0],
  set: [1, "PX", 1],
};

// Returns a pair of the command and its error for each that fails. Older servers' own errors omit the command.
const CHECK_SCRIPT = `
local failures = {}
for _, call in ipairs(cjson.decode(ARGV[1])) do
  local reply = redis.pcall(call[1], KEYS[1], unpack(call[2]))
  if type(reply) == 'table' and reply.err then table.insert(failures, { call[1], reply.err }) end
end
return failures`;

const DENIED = /NOPERM|ACL failure|user executing the script can't/i;

/** The command that tries out every right of the script, on a key and a channel of this name. */
export const accessCheck = (name: string) => [
  "EVAL",
  CHECK_SCRIPT,
  "1",
  name,
  JSON.stringify(Object.entries(SCRIPT_CALLS)),
];

/** The right whose lack this error of the server reports, or null for any other error. */
export function missingRight(error: string, command = error.match(/'([\w|]+)' command/)?.[1]): string | null {
  if (!DENIED.test(error)) return null;
  if (/(access|publish to) .*channel/i.test(error)) return `the channels ${NAMESPACE}:*`;
  if (/access .*key/i.test(error)) return `the keys ${NAMESPACE}:*`;
  return command ? `the command ${command.toUpperCase()}` : "a command of the script";
}

/** Names the missing rights, with the line that grants the URL's user all that a rank needs. */
export function describeMissingRights(rights: string[], { username, pathname }: URL): string {
  const user = decodeURIComponent(username) || "default";
  const select = Number(pathname.slice(1)) > 0 ? ["select"] : [];
  const commands = ["eval", "subscribe", ...select, ...Object.keys(SCRIPT_CALLS)].sort().map((name) => `+${name}`);
  const line = `ACL SETUSER ${user} ~${NAMESPACE}:* &${NAMESPACE}:* ${commands.join(" ")}`;
  return `the user "${user}" has no right to ${rights.join(", ")}. Run this on the server: ${line}`;
}
