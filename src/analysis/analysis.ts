// Reads a stored run into one track for each process.
import { groupBy } from "../base/group-by.js";
import { openRun, type StoredFile, type StoredRun } from "../run/reader.js";
import type { CardTally } from "./card-tally.js";
import { Track } from "./track.js";

const MAX_CHARTED_TRACKS = 9;

export interface SeenCard {
  card: CardTally;
  track: Track;
}

export interface Analysis {
  run: StoredRun;
  tracks: Track[];
  /** The tracks that are not launchers. */
  processes: Track[];
  seconds: number;
  /** Each GPU once, as the process that watched it longest saw it; then as every process did. */
  cards: (SeenCard & { views: SeenCard[] })[];
}

const processOf = ({ header }: StoredFile) => `${header.role} ${header.rank} ${header.host} ${header.pid}`;

export function analyze(location: string): Analysis {
  const run = openRun(location);
  const groups = groupBy(run.files, processOf);
  // With a launcher for each rank, the charts go to the ranks.
  const candidates =
    groups.length > MAX_CHARTED_TRACKS
      ? groups.filter(([file], index) => index === 0 || file?.header.role === "process")
      : groups;
  const charted = new Set(candidates.slice(0, MAX_CHARTED_TRACKS));
  const tracks = groups.map((files) => new Track(run, files, charted.has(files)));
  const launcherCount = tracks.filter((track) => track.isLauncher).length;
  for (const peers of groupBy(tracks, ({ header }) => `${header.role} ${header.rank}`)) {
    for (const track of peers) {
      const { rank, pid } = track.header;
      const name = !track.isLauncher ? `rank ${rank}` : launcherCount > 1 ? `process tree ${rank}` : "process tree";
      track.label = peers.length > 1 ? `${name} (pid ${pid})` : name;
    }
  }
  const seen = tracks.flatMap((track) => track.cards.map((card) => ({ card, track })));
  return {
    run,
    tracks,
    processes: tracks.filter((track) => !track.isLauncher),
    seconds: tracks.reduce((end, track) => Math.max(end, track.end), 0),
    cards: groupBy(seen, ({ card }) => card.gpu.uuid).map((views) => ({
      ...views.reduce((best, view) => (view.card.seconds > best.card.seconds ? view : best)),
      views,
    })),
  };
}
