// Adds up the counts of the processes that share a port of metrics, so that no counter falls when one of them ends.
import { Counts, keyOf, TREE_CHANNELS } from "../../figures/live/counts.js";

export type Entries = [key: string, cells: number[]][];

export interface Member {
  entries: Entries;
  /** By card, since its profiler started. */
  joules: Record<string, number>;
  isWorker: boolean;
}

const isOfTree = ([key]: Entries[number]) =>
  key.startsWith("share\t") && TREE_CHANNELS.some((channel) => key.includes(`"channel":"${channel}"`));

export class MemberCounts {
  readonly #members = new Map<object, Member>();
  readonly #retired = new Counts();
  #inherited = new Counts();
  /** By card: the energy that has been counted, and the members whose readings it follows. */
  readonly #cards = new Map<string, { joules: number; reader: object }>();

  inherit(entries: Entries): void {
    this.#inherited = new Counts().addAll(entries);
  }

  /** Several members may watch one card, and one of them counts its energy. */
  update(id: object, member: Member): void {
    const before = this.#members.get(id)?.joules ?? {};
    this.#members.set(id, member);
    for (const [uuid, joules] of Object.entries(member.joules)) {
      const card = this.#cards.get(uuid);
      const isNew = !this.#inherited.entries.has(keyOf("cardEnergy", { uuid }));
      if (!card) this.#cards.set(uuid, { joules: isNew ? joules : 0, reader: id });
      else if (card.reader === id || !this.#members.has(card.reader))
        this.#cards.set(uuid, { joules: card.joules + Math.max(0, joules - (before[uuid] ?? joules)), reader: id });
    }
  }

  retire(id: object): void {
    this.#retired.addLasting(this.#members.get(id)?.entries ?? []);
    this.#members.delete(id);
  }

  /** All that would be lost if this member ended. */
  legacyOf(id: object): Entries {
    return [...this.#past().addLasting(this.#members.get(id)?.entries ?? []).entries];
  }

  all(): Counts {
    const members = [...this.#members.values()];
    // A primary's levels include those of its workers.
    const hasPrimary = members.some(({ isWorker }) => !isWorker);
    const counts = this.#past();
    for (const { entries, isWorker } of members)
      counts.addAll(isWorker && hasPrimary ? entries.filter((each) => !isOfTree(each)) : entries);
    return counts;
  }

  #past(): Counts {
    const counts = new Counts().addAll(this.#inherited.entries).addAll(this.#retired.entries);
    for (const [uuid, { joules }] of this.#cards) counts.add(keyOf("cardEnergy", { uuid }), [joules]);
    return counts;
  }
}
