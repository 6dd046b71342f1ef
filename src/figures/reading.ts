// The figures of one span as bare values and grades, in the catalogue's order: the host's, then each GPU's.

import {
  GPU_CHANNELS,
  GPU_FIGURES,
  type GpuChannel,
  type GpuFigure,
  HOST_CHANNELS,
  HOST_FIGURES,
  type HostChannel,
  type HostFigure,
} from "./catalogue.js";
import { type ChannelDefinition, type FigureDefinition, STATISTICS, type Unit } from "./definitions.js";
import { GRADE, UNWAITED } from "./grades.js";

export const MAX_GPUS = 64;

export type ChannelEntry<Name extends string = string> = ChannelDefinition & { name: Name };
export type FigureEntry<Name extends string = string, Channel extends string = string> = FigureDefinition<Channel> & {
  name: Name;
  unit: Unit;
};

function channelsOf<Name extends string>(channels: Record<Name, ChannelDefinition>): ChannelEntry<Name>[] {
  return Object.entries<ChannelDefinition>(channels).map(([name, channel]) => ({ name: name as Name, ...channel }));
}

function figuresOf<Name extends string, Channel extends string>(
  figures: Record<Name, FigureDefinition<Channel>>,
  channels: Record<Channel, ChannelDefinition>,
): FigureEntry<Name, Channel>[] {
  return Object.entries<FigureDefinition<Channel>>(figures).map(([name, figure]) => ({
    name: name as Name,
    unit: channels[figure.channel].unit,
    ...figure,
  }));
}

export const hostChannels = channelsOf<HostChannel>(HOST_CHANNELS);
export const gpuChannels = channelsOf<GpuChannel>(GPU_CHANNELS);
export const hostFigures = figuresOf<HostFigure, HostChannel>(HOST_FIGURES, HOST_CHANNELS);
export const gpuFigures = figuresOf<GpuFigure, GpuChannel>(GPU_FIGURES, GPU_CHANNELS);

/** What a section adds to its path where earlier repeats have already counted a part of its time. */
export interface Uncounted {
  seconds: number;
  cpuPercent: number;
  /** By GPU. */
  joules: number[];
}

export interface Reading {
  seconds: number;
  /** A value of `UNWAITED`. */
  unwaited: number;
  /** A value and then a grade for each figure. Those that it lacks at the end are missing. */
  figures: readonly number[];
  /** Null unless the section overlaps an earlier repeat of its path. */
  uncounted: Uncounted | null;
}

/** The position of the first figure of a GPU. */
export const firstFigureOf = (gpu: number) => hostFigures.length + gpu * gpuFigures.length;

export const figureAt = (position: number): FigureEntry =>
  (hostFigures[position] ?? gpuFigures[(position - hostFigures.length) % gpuFigures.length]) as FigureEntry;

export const gradeAt = ({ figures }: Reading, position: number) => figures[2 * position + 1] ?? GRADE.missing;

export const valueAt = (reading: Reading, position: number) =>
  gradeAt(reading, position) === GRADE.missing ? null : (reading.figures[2 * position] as number);

export const durationOnly = (seconds: number): Reading => ({
  seconds,
  unwaited: UNWAITED.no,
  figures: [],
  uncounted: null,
});

/** `reading`, with the peaks of `since`. */
export function withPeaksOf(reading: Reading, since: Reading): Reading {
  const isPeak = (slot: number) => STATISTICS[figureAt(slot >> 1).statistic].repeats === "peak";
  return {
    ...reading,
    figures: since.figures.map((own, slot) => (isPeak(slot) ? own : (reading.figures[slot] as number))),
  };
}

/** Something of each channel, such as its present value. */
export interface ByChannel<T> {
  host: Partial<Record<HostChannel, T>>;
  gpus: Partial<Record<GpuChannel, T>>[];
}

/** A channel's value as it is shown, with the one that the catalogue adds to it. */
export function shownValue(values: Partial<Record<string, number>>, { name, plus }: ChannelEntry): number | null {
  const value = values[name];
  return value === undefined ? null : value + (plus ? (values[plus] ?? 0) : 0);
}
