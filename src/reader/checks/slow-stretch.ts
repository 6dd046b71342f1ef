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
  /** The route's earlier requests, without any other slow stretch. */
  before: TrafficRow;
  during: TrafficRow;
  /** The mean of a typical block before it. */
  usualSeconds: number;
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

function counts(stretch: SlowStretch, all: TrafficRow): boolean {
  const { during, usualSeconds, lostSeconds } = stretch;
  const seconds = during.end - during.start;
  return (
    during.timed >= MIN_REQUESTS &&
    during.meanSeconds >= Math.max(SLOWER * usualSeconds, usualSeconds + MIN_GROWTH_SECONDS) &&
    seconds >= MIN_SECONDS &&
    (seconds >= LONG_SECONDS || lostSeconds >= MIN_LOST_SHARE * all.meanSeconds * all.timed) &&
    isMoreThanChance(stretch)
  );
}

/** The one that lost most time. */
export function slowStretchOf({ rows }: Traffic): SlowStretch | undefined {
  const all = TrafficRow.of(rows);
  const blocks = blocksOf(rows, Math.max(MIN_BLOCK_REQUESTS, all.timed / MAX_BLOCKS));
  const [before, means, stretches] = [new TrafficRow(), [] as number[], [] as SlowStretch[]];
  // The lowest that the median of the blocks so far has been, so that neither a warm-up nor a slow drift raises it.
  let usualSeconds = Infinity;
  let open: SlowStretch | null = null;
  for (const block of blocks) {
    if (block.meanSeconds >= STAYS * usualSeconds) {
      if (!open) {
        open = { before: TrafficRow.of([before]), during: new TrafficRow(), usualSeconds, lostSeconds: 0 };
        stretches.push(open);
      }
      open.during.extend(block);
      open.lostSeconds += (block.meanSeconds - usualSeconds) * block.timed;
      continue;
    }
    // What was slow by chance is part of what is usual.
    if (open && !counts(open, all)) before.extend(open.during);
    open = null;
    before.extend(block);
    means.splice(means.findLastIndex((mean) => mean < block.meanSeconds) + 1, 0, block.meanSeconds);
    if (means.length > 1) usualSeconds = Math.min(usualSeconds, means[(means.length - 1) >> 1] as number);
  }
  return stretches.filter((each) => counts(each, all)).sort((a, b) => b.lostSeconds - a.lostSeconds)[0];
}
