// Gathers among all ranks. A round is closed when it is full or by the first deadline to pass, and never changes
// again, so every rank reads the same result.
import { alone } from "../group.js";
import { clockMs, type MemberSettings } from "../worker-messages.js";
import type { ServerLink } from "./server-link.js";

// A rank that is further behind finds its rounds gone, and so catches up at once.
const KEPT_ROUNDS = 64;
const MIN_EXPIRY_MS = 60_000;
/** How long the server has to answer once a deadline has passed. */
const CLOSING_MS = 250;

// KEYS: the number of the newest round, this round's hash. An empty value only closes or reads the round.
// Returns the hash of a closed round, 0 for one that is open, and -1 for one that is gone.
// access.ts lists the commands that it calls.
const SCRIPT = `
local round, rank, value, size, close, expiry, channel, notice = tonumber(ARGV[1]), ARGV[2], ARGV[3],
  tonumber(ARGV[4]), ARGV[5] == '1', ARGV[6], ARGV[7], ARGV[8]
local newest = tonumber(redis.call('GET', KEYS[1]) or -1)
if tonumber(redis.call('HGET', KEYS[2], 'round') or -1) ~= round then
  if round < newest then return -1 end
  -- A full server judges a script by its first write, and would let a DEL open a round that no other rank can join.
  redis.call('SET', KEYS[1], round, 'PX', expiry)
  redis.call('DEL', KEYS[2])
  redis.call('HSET', KEYS[2], 'round', round)
  redis.call('PEXPIRE', KEYS[2], expiry)
  -- After an outage, ranks may be at different rounds. Those behind are told to move on.
  if round > 0 then redis.call('PUBLISH', channel, ARGV[9]) end
end
if redis.call('HEXISTS', KEYS[2], 'closed') == 0 then
  if value ~= '' then redis.call('HSETNX', KEYS[2], rank, value) end
  if not close and round >= newest and redis.call('HLEN', KEYS[2]) <= size then return 0 end
  redis.call('HSET', KEYS[2], 'closed', 1)
  redis.call('PUBLISH', channel, notice)
end
return redis.call('HGETALL', KEYS[2])`;

interface Round {
  round: number;
  text: string;
  deadline: number;
}

export interface RoundEvents {
  done(round: number, texts: (string | null)[]): void;
  /** A deadline passed with no answer from the server. */
  unanswered(): void;
  answered(): void;
}

export class Rounds {
  /** The prefix of this launch's keys, once it is known. */
  keys: string | null = null;
  readonly #queue: Round[] = [];
  #timer: NodeJS.Timeout | undefined;
  /** Only the first round of an outage waits for it to end. */
  #outageWasWaitedFor = false;

  constructor(
    private readonly settings: MemberSettings,
    private readonly link: ServerLink,
    private readonly channel: string,
    private readonly events: RoundEvents,
  ) {}

  add(round: Round): void {
    if (this.#queue.push(round) === 1) this.#start();
  }

  /** Sends the current round again, after the link has come up. */
  resume(): void {
    if (this.#queue[0]) this.#ask(this.#queue[0], true, false);
  }

  /** The server says that this round, and so every earlier one, is over. */
  closed(round: number): void {
    const current = this.#queue[0];
    if (current && current.round <= round) this.#ask(current, false, true);
  }

  /** A deadline has passed unanswered, so later rounds do not wait until the server answers again. */
  giveUpWaiting(): void {
    this.link.suspendIfSilent();
    this.#outageWasWaitedFor = true;
  }

  /** Ends every waiting round with only this rank's value. */
  stop(): void {
    for (const round of this.#queue.splice(0)) this.events.done(round.round, alone(this.settings, round.text));
    clearTimeout(this.#timer);
  }

  #start(): void {
    if (this.#outageWasWaitedFor && !this.link.isUp) this.stop();
    const current = this.#queue[0];
    if (!current) return;
    const giveUp = () => {
      this.giveUpWaiting();
      this.events.unanswered();
      this.#finish(current, null);
    };
    const expire = () => {
      this.#timer = setTimeout(giveUp, this.link.isUp && this.keys ? CLOSING_MS : 0);
      this.#ask(current, false, true);
    };
    this.#timer = setTimeout(expire, Math.max(0, current.deadline - clockMs()));
    this.#ask(current, true, false);
  }

  async #ask(current: Round, withValue: boolean, close: boolean): Promise<void> {
    if (!this.keys) return;
    const { rank, worldSize, timeoutMs } = this.settings;
    const { round, text, deadline } = current;
    const expiry = Math.ceil(Math.max(MIN_EXPIRY_MS, 4 * timeoutMs, 4 * (deadline - clockMs())));
    const notice = (closed: number) => JSON.stringify({ type: "closed", keys: this.keys, round: closed });
    const keys = [`${this.keys}:newest`, `${this.keys}:${round % KEPT_ROUNDS}`];
    const values = [
      round,
      rank,
      withValue ? text : "",
      worldSize,
      Number(close),
      expiry,
      this.channel,
      notice(round),
      notice(round - 1),
    ];
    const answer = await this.link.send<number | string[]>("EVAL", SCRIPT, "2", ...keys, ...values.map(String));
    if (answer === undefined) {
      // A server that answers only with errors, as a full one does, costs one deadline too.
      if (this.#outageWasWaitedFor) this.#finish(current, null);
      return;
    }
    this.#outageWasWaitedFor = false;
    this.events.answered();
    if (answer !== 0) this.#finish(current, typeof answer === "number" ? null : answer);
  }

  #finish(current: Round, hash: string[] | null): void {
    if (this.#queue[0] !== current) return;
    const texts = alone(this.settings, current.text);
    if (hash) {
      texts.fill(null);
      for (let i = 0; i < hash.length; i += 2)
        if (Number(hash[i]) < texts.length) texts[Number(hash[i])] = hash[i + 1] as string;
    }
    clearTimeout(this.#timer);
    this.#queue.shift();
    this.events.done(current.round, texts);
    this.#start();
  }
}
