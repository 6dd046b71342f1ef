// Which ranks log, in a job that may split its model as well as its data.
import { anInteger, check, checkOptions, invalid } from "../../base/arguments.js";

/** This rank's place in each kind of parallelism. A kind that is left out has size 1. */
export interface Topology {
  data?: { rank: number; size: number };
  tensor?: { rank: number; size: number };
  pipeline?: { rank: number; size: number };
}

export type Axis = keyof Topology;

export interface Place {
  rank: number;
  worldSize: number;
  topology: Required<Topology>;
}

export const AXES = ["data", "tensor", "pipeline"] as const;

const anAxis = {
  allowed: "{ rank, size }, whole numbers with rank below size",
  accepts(value: unknown) {
    const { rank, size } = (value ?? {}) as { rank: number; size: number };
    return anInteger(1).accepts(size) && anInteger(0, size - 1).accepts(rank);
  },
};

/** With no topology, every rank is a data rank. */
export function placeOf(rank: number, worldSize: number, given?: Topology): Place {
  check("the rank", rank, {
    allowed: `below the world size, ${worldSize}`,
    accepts: () => rank < worldSize,
  });
  if (given) checkOptions("topology", given, { data: anAxis, tensor: anAxis, pipeline: anAxis });
  const one = { rank: 0, size: 1 };
  const { data = given ? one : { rank, size: worldSize }, tensor = one, pipeline = one } = given ?? {};
  const product = data.size * tensor.size * pipeline.size;
  if (product !== worldSize) {
    throw invalid("the product of the topology's sizes", `the world size, ${worldSize}`, product);
  }
  return { rank, worldSize, topology: structuredClone({ data, tensor, pipeline }) };
}

export const isOnLastStage = ({ topology: { pipeline } }: Place) => pipeline.rank === pipeline.size - 1;

/** One rank of each pipeline stage logs memory, since each stage holds different layers. */
export const logsMemory = ({ topology }: Place) => topology.data.rank === 0 && topology.tensor.rank === 0;

/** One rank of the last pipeline stage logs metrics, since only that stage has the loss. */
export const logsMetrics = (place: Place) => logsMemory(place) && isOnLastStage(place);
