// One connection to the server, which keeps coming back.
import { createClient } from "@redis/client";
import { messageOf } from "../../base/errors.js";
import type { MemberSettings } from "../messages.js";

const MAX_RETRY_MS = 1000;

// No retry mends these.
const FATAL = [
  [/WRONGPASS|NOAUTH|NOPERM|invalid password|without any password/i, "Check the user and password in the URL"],
  [
    /certificate|altnames|self.signed/i,
    "Pass the certificate's authority as the option ca, and use the host name that it is for",
  ],
  [/wrong version number|SSL routines/i, "Use rediss:// only for a server that speaks TLS"],
  [/unknown command .?HELLO|NOPROTO/i, "It must be Valkey, or Redis 6 or later"],
] as const;

export interface LinkEvents {
  /** Connected and subscribed; again after each outage. */
  up(): void;
  down(cause: string): void;
  fatal(cause: string): void;
  message(text: string): void;
}

export class ServerLink {
  isUp = false;
  readonly #client;
  readonly #secrets: string[];
  #subscribed = false;
  #closed = false;

  constructor(
    { url, ca }: MemberSettings,
    private readonly channels: string[],
    private readonly events: LinkEvents,
  ) {
    const { password, protocol } = new URL(url);
    this.#secrets = password ? [password, decodeURIComponent(password)] : [];
    const reconnectStrategy = (retries: number) => Math.min(50 * 2 ** Math.min(retries, 10), MAX_RETRY_MS);
    this.#client = createClient({
      url,
      // Which lets one connection both subscribe and send commands.
      RESP: 3,
      disableOfflineQueue: true,
      // Rounds keep their own deadlines.
      commandOptions: { timeout: undefined },
      disableClientInfo: true,
      maintNotifications: "disabled",
      socket: protocol === "rediss:" ? { tls: true, ca, reconnectStrategy } : { reconnectStrategy },
    });
    this.#client.on("error", (error) => this.#fail(error));
    this.#client.on("ready", () => this.#subscribe().catch((error) => this.#fail(error)));
    this.#client.connect().catch((error) => this.#fail(error));
  }

  /** Undefined where the server did not answer, or answered with an error. */
  async send<T>(...command: string[]): Promise<T | undefined> {
    if (!this.isUp) return undefined;
    try {
      return (await this.#client.sendCommand(command)) as T;
    } catch (error) {
      this.#fail(error);
      return undefined;
    }
  }

  /** Gives the number of listeners. */
  publish(channel: string, message: object): Promise<number | undefined> {
    return this.send<number>("PUBLISH", channel, JSON.stringify(message));
  }

  close(): void {
    this.#closed = true;
    this.isUp = false;
    if (this.#client.isOpen) this.#client.destroy();
  }

  async #subscribe(): Promise<void> {
    // The client itself subscribes again after an outage.
    if (!this.#subscribed) await this.#client.subscribe(this.channels, this.events.message);
    this.#subscribed = true;
    this.isUp = !this.#closed;
    if (this.isUp) this.events.up();
  }

  #fail(error: unknown): void {
    if (this.#closed) return;
    const text = messageOf(error) || ((error as NodeJS.ErrnoException).code ?? "no answer");
    const cause = this.#secrets.reduce((safe, secret) => safe.replaceAll(secret, "***"), text).replace(/\.?\s*$/, "");
    const fix = FATAL.find(([pattern]) => pattern.test(text))?.[1];
    this.isUp &&= this.#client.isReady;
    if (fix) this.events.fatal(`${cause}. ${fix}.`);
    else this.events.down(cause);
  }
}
