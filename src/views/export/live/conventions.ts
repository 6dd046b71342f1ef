// The running figures under OpenTelemetry's names. Those for GenAI and hardware are still in development, and its own
// package warns against importing them, so they are written out here.
import type { CountName, Counts, Labels } from "../../../figures/live/counts.js";
import { Times } from "../../../figures/live/times.js";
import { type Family, knownOf, levelFamilies, levelsIn, ownFamilies, type Point, pointsOf } from "./families.js";

export type Instrument = Family & { unit: string; kind: "histogram" | "counter" | "upDownCounter" | "gauge" };

export interface Card {
  uuid: string;
  name: string;
  totalBytes: number | null;
}

const HTTP_BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10];
const FIRST_TOKEN_BOUNDS = [0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10];
const TOKEN_BOUNDS = [0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5];
const GENERATION_BOUNDS = Array.from({ length: 14 }, (_, doublings) => 0.01 * 2 ** doublings);

const METHODS = ["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "QUERY", "TRACE"];
const OTHER = "_OTHER";
export const STATUS_CODE = "http.response.status_code";

const UNITS_BY_SUFFIX: Record<string, string> = {
  seconds: "s",
  bytes: "By",
  joules: "J",
  hertz: "Hz",
  ratio: "1",
};

function httpAttributes({ route = "", method = "", scheme = "", outcome, status }: Labels): Labels {
  // A name in brackets stands for no route, or for many.
  const path = /^\S+ (\/.*)$/s.exec(route)?.[1];
  return {
    "http.request.method": METHODS.includes(method) ? method : OTHER,
    "url.scheme": scheme,
    ...(path && { "http.route": path }),
    ...(status && { [STATUS_CODE]: status }),
    ...(outcome === "failed" && { "error.type": Number(status) >= 500 ? (status as string) : OTHER }),
  };
}

const genAiAttributes = ({ model = "", framework = "", kind, ending = "done" }: Labels): Labels => ({
  "gen_ai.operation.name": kind === "embed" ? "embeddings" : "text_completion",
  "gen_ai.provider.name": framework,
  "gen_ai.request.model": model,
  ...(ending !== "done" && { "error.type": ending === "cancelled" ? ending : OTHER }),
});

function callInstruments(counts: Counts): Instrument[] {
  const histogram = (name: string, help: string, of: CountName, bounds: number[]): Instrument => {
    const times = Times.by(counts.of(of), of === "request" ? httpAttributes : genAiAttributes);
    return { name, help, unit: "s", kind: "histogram", times, bounds };
  };
  const tokens = (name: string, help: string, of: string): Instrument => {
    const counted = counts.of("tokens").filter(({ labels }) => labels.of === of);
    const points = pointsOf(counted, (labels) => ({ ...genAiAttributes(labels), "gen_ai.token.modality": "text" }));
    return { name: `gen_ai.client.inference.usage.${name}`, help, unit: "{token}", kind: "counter", points };
  };
  return [
    histogram("http.server.request.duration", "How long requests took.", "request", HTTP_BOUNDS),
    histogram("gen_ai.server.request.duration", "How long generations took.", "generation", GENERATION_BOUNDS),
    histogram("gen_ai.server.time_to_first_token", "How long the first token took.", "firstToken", FIRST_TOKEN_BOUNDS),
    histogram("gen_ai.server.time_per_output_token", "How long each later token took.", "perToken", TOKEN_BOUNDS),
    tokens("input_tokens", "Prompt tokens that were evaluated.", "prompt"),
    tokens("output_tokens", "Tokens that were generated.", "output"),
  ];
}

/** The channels that `hardwareInstruments` has. */
const HARDWARE_CHANNELS = ["utilization", "cardMemory", "power", "temperature"];

function hardwareInstruments(counts: Counts, cards: Card[]): Instrument[] {
  const readingOf = (channel: string, { uuid }: Card) =>
    (channel === "energy" ? counts.of("cardEnergy") : levelsIn(counts, channel)).find(
      ({ labels }) => labels.uuid === uuid,
    )?.cells[0] ?? null;
  const of = (
    name: string,
    help: string,
    unit: string,
    kind: Instrument["kind"],
    read: (card: Card) => number | null,
    more = {},
  ) => {
    const points = cards.map((card): Point => [{ "hw.id": card.uuid, "hw.name": card.name, ...more }, read(card)]);
    return { name, help, unit, kind, points };
  };
  const channel = (name: string) => (card: Card) => readingOf(name, card);
  const memoryShare = (card: Card) => {
    const bytes = readingOf("cardMemory", card);
    return bytes !== null && card.totalBytes ? bytes / card.totalBytes : null;
  };
  const [ofGpu, general] = [{ "hw.type": "gpu" }, { "hw.gpu.task": "general" }];
  return [
    of("hw.gpu.utilization", "Share of time in which a kernel ran.", "1", "gauge", channel("utilization"), general),
    of("hw.gpu.memory.usage", "Memory in use on the whole card.", "By", "upDownCounter", channel("cardMemory")),
    of("hw.gpu.memory.limit", "The card's memory.", "By", "upDownCounter", ({ totalBytes }) => totalBytes),
    of("hw.gpu.memory.utilization", "Share of the card's memory that is in use.", "1", "gauge", memoryShare),
    of("hw.power", "Power of the card.", "W", "gauge", channel("power"), ofGpu),
    of("hw.energy", "Energy of the card since the job started.", "J", "counter", channel("energy"), ofGpu),
    of("hw.temperature", "Temperature of the card.", "Cel", "gauge", channel("temperature")),
  ];
}

/** A collector that passes it on to Prometheus puts the unit and `_total` back, which gives the name that is served. */
function asOwnInstrument(family: Family): Instrument {
  const kind = "times" in family ? "histogram" : family.name.endsWith("_total") ? "counter" : "gauge";
  const name = family.name.replace(/_total$/, "");
  const unit = UNITS_BY_SUFFIX[name.split("_").at(-1) as string] ?? "";
  return { ...family, name: `tensorglass.${unit ? name.replace(/_[a-z]+$/, "") : name}`, unit, kind };
}

export function instrumentsOf(counts: Counts, cards: Card[]): Instrument[] {
  const own = [...ownFamilies(counts), ...levelFamilies(counts, (channel) => !HARDWARE_CHANNELS.includes(channel))];
  return knownOf([
    ...callInstruments(counts),
    ...hardwareInstruments(counts, cards),
    ...own.map(asOwnInstrument),
  ]) as Instrument[];
}
