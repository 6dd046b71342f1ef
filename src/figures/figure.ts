export type Quality = "measured" | "estimated" | "unavailable";

/** A figure that is always there, though perhaps not exact. */
export type KnownFigure<T = number> =
  { value: T; quality: "measured"; reason: null } | { value: T; quality: "estimated"; reason: string };

/** A value together with how far it can be trusted. An unknown one is `null`, never 0. */
export type Figure<T = number> = KnownFigure<T> | { value: null; quality: "unavailable"; reason: string };

export function measured<T>(value: T): KnownFigure<T> {
  return { value, quality: "measured", reason: null };
}

export function estimated<T>(value: T, reason: string): KnownFigure<T> {
  return { value, quality: "estimated", reason };
}

export function unavailable<T = number>(reason: string): Figure<T> {
  return { value: null, quality: "unavailable", reason };
}

/** The same figure, at best an estimate. */
export function doubt<T>(figure: Figure<T>, reason: string | null): Figure<T> {
  return reason !== null && figure.quality === "measured" ? estimated(figure.value, reason) : figure;
}

export function mapFigure<T, U>(figure: Figure<T>, convert: (value: T) => U): Figure<U> {
  return figure.quality === "unavailable" ? figure : { ...figure, value: convert(figure.value) };
}

/** An estimate starts with `~`, and an unavailable figure is `n/a`. */
export function formatFigure(figure: Figure, format: (value: number) => string): string {
  if (figure.quality === "unavailable") return "n/a";
  return `${figure.quality === "estimated" ? "~" : ""}${format(figure.value)}`;
}
