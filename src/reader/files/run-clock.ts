// Puts a run's files on one clock. The wall clock may step between the starts of two processes, so the files of one machine go
// by its monotonic clock, and only machines are set against each other by the wall clock.
import { groupBy } from "../../base/group-by.js";
import type { Header } from "../../format/records.js";

/** When each began, in Unix seconds as the first of its machine had them. */
export function startsOf(headers: Header[]): Map<Header, number> {
  const sinceBoot = ({ clock }: Header) => clock?.startSeconds ?? 0;
  const machines = groupBy(headers, ({ host, clock, id }) => (clock ? `${host} ${clock.id}` : id));
  return new Map(
    machines.flatMap((files) => {
      const first = files.reduce((a, b) => (sinceBoot(b) < sinceBoot(a) ? b : a));
      return files.map((each) => [each, first.startUnixSeconds + (sinceBoot(each) - sinceBoot(first))] as const);
    }),
  );
}
