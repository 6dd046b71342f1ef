// The stretch of time in which a route's requests were much slower than before.
import { blocksOf, type Traffic, TrafficRow } from "../model/traffic.js";
import { MIN_LOST_SHARE } from "./finding.js";

const MIN_BLOCK_REQUESTS = 10;
const MAX_BLOCKS = 512;
/** Before the stretch, and again in it. */
export const MIN_REQUESTS = 2 * MIN_BLOCK_REQUESTS;
// A stretch goes on while each block is `STAYS` times as slow as usual, and counts if it is `SLOWER` times so as a whole.
const [STAYS, SLOWER] = [1.5, 2];
// The kernel gives the wait to be read in ticks of up to 10 ms.
const [MIN_GROWTH_SECONDS, MIN_UNREAD_GROWTH_SECONDS] = [0.002, 0.01];
// A briefer stretch is one stall. A longer one counts whatever its share of a long run.
const [MIN_SECONDS, LONG_SECONDS] = [1, 300];
const [TAIL, MIN_SLOW_SHARE, STANDARD_ERRORS] = [0.1, 0.25, 5];

export interface SlowStretch {
  /** The route's earlier requests, without its warm-up and any other slow stretch. */
  before: TrafficRow;
  during: TrafficRow;
  lostSeconds: number;
}

/** A mean can double by a few outliers, or by chance where some requests always take far longer than others. */
function isMoreThanChance({ before, during }: SlowStretch): boolean {
  const unreadGrowth = during.unreadSeconds / during.timed - before.unreadSeconds / before.timed;
  if (unreadGrowth >= Math.max(MIN_UNREAD_GROWTH_SECONDS, during.meanSeconds / 4)) return true;
  const share = during.times.countAbove(before.quantile(1 - TAIL) as number) / during.timed;
  const pooled = (share * during.timed + TAIL * before.timed) / (during.timed + before.timed);
  const error = Math.sqrt(pooled * (1 - pooled) * (1 / during.timed + 1 / before.timed));
  return share >= MIN_SLOW_SHARE && share - TAIL >= STANDARD_ERRORS * error;
}

/** Blocks that were a little slow by chance may come first. The onset is where two levels fit them all best, by least squares. */
function onsetOf(earlier: TrafficRow[], slow: TrafficRow[]): number {
  const sumOf = (blocks: TrafficRow[]) => blocks.reduce((sum, block) => sum + Math.log(block.meanSeconds), 0);
  let [below, above, best] = [sumOf(earlier), sumOf(slow), { onset: 0, gain: 0 }];
  slow.forEach((block, onset) => {
    const [first, second] = [earlier.length + onset, slow.length - onset];
    const gain = Math.sqrt(first * second) * (above / second - below / first);
    if (gain > best.gain) best = { onset, gain };
    [below, above] = [below + sumOf([block]), above - sumOf([block])];
  });
  return best.onset;
}

/** Null unless the `slow` blocks are worth a finding. `all` is the whole route. */
function stretchOf(
  earlier: TrafficRow[],
  slow: TrafficRow[],
  usualSeconds: number,
  all: TrafficRow,
): SlowStretch | null {
  const during = TrafficRow.of(slow);
  const seconds = during.end - during.start;
  if (during.timed < MIN_REQUESTS || seconds < MIN_SECONDS) return null;
  const before = TrafficRow.of(earlier.slice(earlier.findIndex((block) => block.meanSeconds < STAYS * usualSeconds)));
  const stretch = { before, during, lostSeconds: (during.meanSeconds - before.meanSeconds) * during.timed };
  const isSlower = during.meanSeconds >= Math.max(SLOWER * before.meanSeconds, before.meanSeconds + MIN_GROWTH_SECONDS);
  const isCostly = seconds >= LONG_SECONDS || stretch.lostSeconds >= MIN_LOST_SHARE * all.meanSeconds * all.timed;
  return isSlower && isCostly && isMoreThanChance(stretch) ? stretch : null;
}

/** The one that lost most time. */
export function slowStretchOf({ rows }: Traffic): SlowStretch | undefined {
  const all = TrafficRow.of(rows);
  const blocks = blocksOf(rows, Math.max(MIN_BLOCK_REQUESTS, all.timed / MAX_BLOCKS));
  const [earlier, slow, means, found] = [[], [], [], []] as [TrafficRow[], TrafficRow[], number[], SlowStretch[]];
  // The lowest that the median of the blocks so far has been, so that neither a warm-up nor a slow drift raises it.
  let usualSeconds = Infinity;
  const endStretch = () => {
    if (slow.length === 0) return;
    earlier.push(...slow.splice(0, onsetOf(earlier, slow)));
    const stretch = stretchOf(earlier, slow, usualSeconds, all);
    // What was slow by chance is part of what is usual.
    if (stretch) found.push(stretch);
    else earlier.push(...slow);
    slow.length = 0;
  };
  const isSlow = (block: TrafficRow | undefined) => (block?.meanSeconds ?? 0) >= STAYS * usualSeconds;
  for (const [index, block] of blocks.entries()) {
    // One quick block does not end a stretch.
    if (isSlow(block) || (slow.length > 0 && isSlow(blocks[index + 1]))) {
      slow.push(block);
      continue;
    }
    endStretch();
    earlier.push(block);
    means.splice(means.findLastIndex((mean) => mean < block.meanSeconds) + 1, 0, block.meanSeconds);
    if (means.length > 1) usualSeconds = Math.min(usualSeconds, means[(means.length - 1) >> 1] as number);
  }
  endStretch();
  return found.sort((a, b) => b.lostSeconds - a.lostSeconds)[0];
}
