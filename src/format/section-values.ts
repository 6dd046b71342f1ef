// A stored section as the reading that its profiler had, and totals in the form of a stored section.
import { GRADE, GRADES, UNWAITED, UNWAITED_LETTERS } from "../figures/grades.js";
import { firstFigureOf, gpuFigures, gradeAt, hostFigures, type Reading, valueAt } from "../figures/reading.js";
import type { Totals } from "../figures/totals.js";
import type { FieldsOf, Header } from "./records.js";
import { SECTION_LAYOUT, type ValueNames } from "./value-layout.js";

const GRADE_BY_LETTER = new Map<string | undefined, number>(GRADES.map(([, letter], grade) => [letter, grade]));

/** Each name's index in the catalogue, or -1 for a figure of a later release. */
function indexesOf({ host, gpu }: ValueNames): ValueNames<number, number> {
  const among = (entries: { name: string }[]) => (name: string) => entries.findIndex((entry) => entry.name === name);
  return { host: host.map(among(hostFigures)), gpu: gpu.map(among(gpuFigures)) };
}

export function encodeTotals(totals: Totals): Omit<FieldsOf<"totals">, "path" | "overSeconds"> {
  const reading = totals.reading();
  const gpuCount = Math.max(0, reading.figures.length / 2 - hostFigures.length) / gpuFigures.length;
  const [inV = [], inX = []] = [SECTION_LAYOUT.values, SECTION_LAYOUT.extras].map(indexesOf).map(({ host, gpu }) => {
    const ofGpus = Array.from({ length: gpuCount }, (_, each) => gpu.map((index) => firstFigureOf(each) + index));
    return [...host, ...ofGpus.flat()];
  });
  const lettersOf = (positions: number[], column: 1 | 2) =>
    positions.map((position) => GRADES[gradeAt(reading, position)]?.[column]).join("");
  const { counts, ...extremes } = totals.spread();
  return {
    d: reading.seconds,
    v: inV.map((position) => valueAt(reading, position)),
    q: UNWAITED_LETTERS[reading.unwaited] + lettersOf(inV, 2),
    x: inX.map((position) => valueAt(reading, position)),
    grades: lettersOf([...inV, ...inX], 1),
    ...extremes,
    counts: counts.map(([seconds, count]) => [Number(seconds.toPrecision(5)), count]),
  };
}

export class SectionDecoder {
  readonly #values = indexesOf(SECTION_LAYOUT.values);
  readonly #extras: ValueNames<number, number>;
  readonly #names: Set<string>;

  constructor({ sectionExtras = { host: [], gpu: [] } }: Header) {
    this.#extras = indexesOf(sectionExtras);
    this.#names = new Set([SECTION_LAYOUT.values, sectionExtras].flatMap(({ host, gpu }) => [...host, ...gpu]));
  }

  /** Whether the release that wrote the file stored this figure. */
  has(figure: string): boolean {
    return this.#names.has(figure);
  }

  /** `places` says where each of the file's GPUs goes in the reading. Default: in their own order. */
  decode({ d, v, q, x = [], grades, uncounted }: FieldsOf<"section">, places?: number[]): Reading {
    const gpuCount = (v.length - this.#values.host.length) / this.#values.gpu.length;
    const placeOf = (gpu: number) => (places ? places[gpu] : gpu);
    const figures: number[] = [];
    const length = 2 * firstFigureOf(places ? Math.max(-1, ...places) + 1 : gpuCount);
    while (figures.length < length) figures.push(Number.NaN, GRADE.missing);

    const letters = grades ?? q.slice(1);
    const fill = (values: (number | null)[], firstLetter: number, { host, gpu }: ValueNames<number, number>) => {
      let at = 0;
      const take = (indexes: number[], first: number | undefined) => {
        for (const index of indexes) {
          const value = values[at] ?? null;
          // A grade of a later release is taken for the worst that still has a value.
          const grade = GRADE_BY_LETTER.get(letters[firstLetter + at++]) ?? GRADE.partial;
          if (value === null || index < 0 || first === undefined) continue;
          figures[2 * (first + index)] = value;
          figures[2 * (first + index) + 1] = grade;
        }
      };
      take(host, 0);
      for (let each = 0; each < gpuCount; each++) {
        const place = placeOf(each);
        take(gpu, place === undefined ? place : firstFigureOf(place));
      }
    };
    fill(v, 0, this.#values);
    fill(x, v.length, this.#extras);

    const joules: number[] = [];
    uncounted?.slice(2, 2 + gpuCount).forEach((each, gpu) => {
      const place = placeOf(gpu);
      if (place !== undefined) joules[place] = each;
    });
    return {
      seconds: d,
      unwaited: UNWAITED_LETTERS.includes(q[0] as string) ? UNWAITED_LETTERS.indexOf(q[0] as string) : UNWAITED.failed,
      figures,
      uncounted: uncounted ? { seconds: uncounted[0] as number, cpuPercent: uncounted[1] as number, joules } : null,
    };
  }
}
