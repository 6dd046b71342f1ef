// One connection to the server, which keeps coming back. In cluster mode it goes to the node that has the job's keys.
import { createClient } from "@redis/client";
import { messageOf } from "../../../base/errors.js";
import { clockMs, type MemberSettings } from "../worker-messages.js";
import { accessCheck, describeMissingRights, missingRight } from "./access.js";

const MAX_RETRY_MS = 1000;
/** The pause before another node is tried, or one that was not ready is asked again. */
const PAUSE_MS = 100;
/** A command that is younger than this may simply be on its way. */
const MIN_SILENCE_MS = 200;

// Errors that no retry mends, each with its fix.
const FATAL = [
  [/WRONGPASS|NOAUTH|invalid password|without any password/i, "Check the user and password in the URL"],
  [
    /certificate|altnames|self.signed/i,
    "Pass the certificate's authority as the option ca, and use the host name that it is for",
  ],
  [/wrong version number|SSL routines/i, "Use rediss:// only for a server that speaks TLS"],
  [/unknown command .?HELLO|NOPROTO/i, "It must be Valkey, or Redis 6 or later"],
  [
    /DB index is out of range|SELECT is not allowed/i,
    "Take the database number out of the URL; cluster mode has only 0",
  ],
] as const;

// Later on this error is an outage like any other, since it also occurs while a cluster is rearranged.
const FATAL_AT_FIRST = [
  [
    /CLUSTERDOWN Hash slot not served/i,
    "It is in cluster mode, and no node has this job's slot. Assign all slots (valkey-cli --cluster create), or start it with --cluster-enabled no",
  ],
] as const;

function clientFor(url: URL, ca: string | undefined) {
  const reconnectStrategy = (retries: number) => Math.min(50 * 2 ** Math.min(retries, 10), MAX_RETRY_MS);
  return createClient({
    url: url.href,
    // RESP 3 lets one connection both subscribe and send commands.
    RESP: 3,
    disableOfflineQueue: true,
    // Rounds keep their own deadlines.
    commandOptions: { timeout: undefined },
    disableClientInfo: true,
    maintNotifications: "disabled",
    socket: url.protocol === "rediss:" ? { tls: true, ca, reconnectStrategy } : { reconnectStrategy },
  });
}

type Client = ReturnType<typeof clientFor>;

/** The node to which a cluster's error "MOVED slot host:port" points. An empty host means the same one. */
function redirection(error: string, from: URL): URL | null {
  const [, host, port] = error.match(/^MOVED \d+ (\S*):(\d+)/) ?? [];
  if (!port) return null;
  const url = new URL(from);
  if (host) url.hostname = host.includes(":") ? `[${host}]` : host;
  url.port = port;
  return url;
}

export interface LinkEvents {
  /** The link is connected and subscribed, for the first time or after an outage. */
  up(): void;
  down(cause: string): void;
  fatal(cause: string): void;
  message(text: string): void;
}

export class ServerLink {
  isUp = false;
  readonly #givenUrl: URL;
  readonly #secrets: string[];
  /** The node that a cluster last named as the holder of the job's keys. */
  #redirectedUrl: URL | null = null;
  #url: URL;
  /** Null between two nodes, and once closed. */
  #client: Client | null = null;
  #subscribed = false;
  #hasBeenUp = false;
  #suspended = false;
  #unanswered = 0;
  #silentSinceMs = 0;
  #retry: NodeJS.Timeout | undefined;

  /** `checkKey` is a spare key in the same slot as the job's keys. */
  constructor(
    private readonly settings: MemberSettings,
    private readonly checkKey: string,
    private readonly channels: string[],
    private readonly events: LinkEvents,
  ) {
    this.#url = this.#givenUrl = new URL(settings.url);
    const { password } = this.#givenUrl;
    this.#secrets = password ? [password, decodeURIComponent(password)] : [];
    this.#connect();
  }

  /** Gives undefined where the server did not answer, or answered with an error. */
  async send<T>(...command: string[]): Promise<T | undefined> {
    const client = this.#client;
    if (!client || !this.isUp) return undefined;
    if (this.#unanswered++ === 0) this.#silentSinceMs = clockMs();
    try {
      return (await client.sendCommand(command)) as T;
    } catch (error) {
      this.#fail(client, error);
      return undefined;
    } finally {
      this.#silentSinceMs = clockMs();
      if (--this.#unanswered === 0 && this.#suspended && client === this.#client && client.isReady) this.#comeUp();
    }
  }

  /** Gives the number of listeners. */
  publish(channel: string, message: object): Promise<number | undefined> {
    return this.send<number>("PUBLISH", channel, JSON.stringify(message));
  }

  /**
   * A frozen server keeps its connections open, so only its silence shows. The link then counts as down, and sends
   * nothing more, until the server has answered what it was already sent.
   */
  suspendIfSilent(): void {
    if (!this.isUp || this.#unanswered === 0 || clockMs() - this.#silentSinceMs < MIN_SILENCE_MS) return;
    this.isUp = false;
    this.#suspended = true;
    this.events.down("it is connected, but silent");
  }

  close(): void {
    const client = this.#client;
    this.#client = null;
    this.isUp = this.#suspended = this.#subscribed = false;
    clearTimeout(this.#retry);
    if (client?.isOpen) client.destroy();
  }

  #connect(): void {
    const client = clientFor(this.#url, this.settings.ca);
    this.#client = client;
    client.on("error", (error) => this.#fail(client, error));
    client.on("ready", () => this.#prepare(client));
    client.connect().catch((error) => this.#fail(client, error));
  }

  #moveTo(url: URL): void {
    this.close();
    this.#url = url;
    this.#retry = setTimeout(() => this.#connect(), PAUSE_MS);
  }

  /** The check of the rights also makes a cluster redirect this rank before it joins. */
  async #prepare(client: Client): Promise<void> {
    clearTimeout(this.#retry);
    try {
      const failures = await client.sendCommand<[string, string][]>(accessCheck(this.checkKey));
      const rights = failures.flatMap(([command, error]) => missingRight(error, command) ?? []);
      if (rights.length > 0) return this.events.fatal(describeMissingRights(rights, this.#givenUrl));
      // The client itself subscribes again after an outage.
      if (!this.#subscribed) await client.subscribe(this.channels, this.events.message);
      if (client !== this.#client) return;
      this.#subscribed = true;
      this.#comeUp();
    } catch (error) {
      this.#fail(client, error);
      if (client === this.#client && client.isReady) this.#retry = setTimeout(() => this.#prepare(client), PAUSE_MS);
    }
  }

  #comeUp(): void {
    this.isUp = this.#hasBeenUp = true;
    this.#suspended = false;
    this.events.up();
  }

  #fail(client: Client, error: unknown): void {
    if (client !== this.#client) return;
    const text = messageOf(error) || ((error as NodeJS.ErrnoException).code ?? "no answer");
    const holder = redirection(text, this.#url);
    if (holder) {
      this.#redirectedUrl = holder;
      this.#moveTo(holder);
      return;
    }
    this.isUp &&= client.isReady;
    this.#suspended &&= client.isReady;
    const isRedirected = this.#url !== this.#givenUrl;
    const safeText = this.#secrets.reduce((safe, secret) => safe.replaceAll(secret, "***"), text);
    const node = isRedirected ? `in cluster mode it points to ${this.#url.host}: ` : "";
    const cause = node + safeText.replace(/\.?\s*$/, "");
    const right = missingRight(text);
    const fix = [...FATAL, ...(this.#hasBeenUp ? [] : FATAL_AT_FIRST)].find(([pattern]) => pattern.test(text))?.[1];
    if (right) this.events.fatal(describeMissingRights([right], this.#givenUrl));
    else if (fix) this.events.fatal(`${cause}. ${fix}.`);
    else {
      this.events.down(cause);
      // Either node may be the one that has died, and the other then knows who took its place.
      if (this.#redirectedUrl && !client.isReady) this.#moveTo(isRedirected ? this.#givenUrl : this.#redirectedUrl);
    }
  }
}
