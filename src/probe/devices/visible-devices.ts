// Which devices CUDA would show, worked out from the environment for when CUDA cannot be asked.
import type { Card, MigInstance } from "../addon/addon.js";

export interface Device {
  card: Card;
  instance: MigInstance | null;
}

export const uuidOf = ({ card, instance }: Device) => (instance ?? card).uuid;

export function allDevices(cards: Card[]): Device[] {
  return cards
    .filter((card) => !card.fault)
    .flatMap((card) => [null, ...card.instances].map((instance) => ({ card, instance })));
}

/** By a whole UUID, a prefix that only one device has, or `MIG-GPU-<uuid>/<gi>/<ci>`. */
export function findByUuid(cards: Card[], text: string): Device | undefined {
  const wanted = text.toLowerCase();
  const [, cardUuid, gi, ci] = /^mig-(gpu-[^/]*)\/(\d+)\/(\d+)$/.exec(wanted) ?? [];
  const matches = allDevices(cards).filter(({ card, instance }) =>
    cardUuid
      ? card.uuid.toLowerCase().startsWith(cardUuid) &&
        instance?.gpuInstance === Number(gi) &&
        instance.computeInstance === Number(ci)
      : /^(gpu|mig)-/.test(wanted) && uuidOf({ card, instance }).toLowerCase().startsWith(wanted),
  );
  return matches.length === 1 ? matches[0] : undefined;
}

/** In the order of CUDA's ordinals, taking that order to be the PCI bus's. */
export function parseVisibleDevices(cards: Card[], variable: string | undefined): Device[] {
  // CUDA does not count the cards that this process may not open.
  const usable = cards.filter((card) => !card.fault);
  if (usable.every((card) => card.pciBusId)) usable.sort((a, b) => (a.pciBusId < b.pciBusId ? -1 : 1));
  const entries = variable?.split(",").map((entry) => entry.trim()) ?? usable.map((_, index) => String(index));

  const visible: Device[] = [];
  for (const entry of entries) {
    // Like strtoul, CUDA reads "1gpu2" as 1.
    const index = /^\+?\d+/.exec(entry);
    const card = index && usable[Number(index[0])];
    const device = card ? { card, instance: null } : findByUuid(cards, entry);
    if (!device) break;
    device.instance ??= device.card.instances[0] ?? null; // a card in MIG mode stands for its first instance
    if (visible.some((each) => uuidOf(each) === uuidOf(device))) return [];
    visible.push(device);
  }
  // A process gets one MIG instance and nothing else.
  const instance = visible.find((device) => device.instance);
  return instance ? [instance] : visible;
}
