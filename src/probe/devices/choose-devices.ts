// From the `device` option to cards. NVML's indices are not CUDA's ordinals, so UUIDs join the two.

import { show } from "../../base/arguments.js";
import type { GpuInfo } from "../../figures/summary.js";
import type { GpuTarget, Inventory } from "../addon/addon.js";
import { describeFault, describeNoDriver } from "./driver-faults.js";
import { allDevices, type Device, findByUuid, parseVisibleDevices, uuidOf } from "./visible-devices.js";

export interface DeviceRequest {
  device: number | string | undefined;
  localRank: number | null;
  env: Record<string, string | undefined>;
}

export interface DeviceChoice {
  devices: GpuInfo[];
  targets: GpuTarget[];
  error: string | null;
  warning: string | null;
  /** Why the local rank's card was passed over. */
  advice: string | null;
}

const bareUuid = (uuid: string) => uuid.toLowerCase().replace(/^(gpu|mig)-/, "");

/** By CUDA ordinal, with a gap for a device that CUDA has and NVML cannot open. */
function visibleDevices({ cards, isCudaOpen, cudaFault, cudaUuids }: Inventory, variable: string | undefined) {
  if (cudaFault || !isCudaOpen) return parseVisibleDevices(cards, variable);
  const all = allDevices(cards);
  return cudaUuids.map((uuid) => all.find((device) => bareUuid(uuidOf(device)) === uuid));
}

function describeMissing(inventory: Inventory, visible: (Device | undefined)[], { device, env }: DeviceRequest) {
  const describe = (each: Device) => `${(each.instance ?? each.card).name} (${uuidOf(each)})`;
  const variable = env.CUDA_VISIBLE_DEVICES;
  const listed = visible.flatMap((each, ordinal) => (each ? [`${ordinal}: ${describe(each)}`] : []));
  const hidden = allDevices(inventory.cards).filter((each) => !visible.some((v) => v && uuidOf(v) === uuidOf(each)));
  return [
    device === "all" ? "No GPU is visible." : `There is no GPU ${show(device ?? 0)}.`,
    listed.length > 0 ? `Set the option device to one of these: ${listed.join("; ")}.` : "",
    variable === undefined ? "" : `CUDA_VISIBLE_DEVICES is ${show(variable)}.`,
    hidden.length > 0
      ? `Hidden from CUDA, but open to the option device by UUID: ${hidden.map(describe).join("; ")}.`
      : "",
    ...inventory.cards.map((card) =>
      card.fault ? `Card ${card.index} cannot be opened: ${describeFault(card.fault)}` : "",
    ),
  ]
    .filter(Boolean)
    .join(" ");
}

/** CUDA puts the fastest card first, and NVML cannot tell which that is. */
export function orderNeedsCuda({ cards }: Inventory, { device, env }: DeviceRequest): boolean {
  const byUuid = typeof device === "string" || /^\s*(GPU|MIG)-/.test(env.CUDA_VISIBLE_DEVICES ?? "");
  const models = new Set(cards.filter((card) => !card.fault).map((card) => card.name));
  return !byUuid && env.CUDA_DEVICE_ORDER !== "PCI_BUS_ID" && models.size > 1;
}

/** TensorFlow.js computes on the first card that CUDA shows, whatever the local rank. */
export function chooseDevices(inventory: Inventory, request: DeviceRequest, frameworkOnGpu: boolean): DeviceChoice {
  const none = (error: string) => ({ devices: [], targets: [], error, warning: null, advice: null });
  const noDriver = describeNoDriver(inventory);
  if (noDriver) return none(noDriver);

  const visible = visibleDevices(inventory, request.env.CUDA_VISIBLE_DEVICES);
  const ofRank = (request.localRank ?? 0) % Math.max(visible.length, 1);
  const device = request.device ?? (frameworkOnGpu ? 0 : ofRank);
  const candidates =
    device === "all" ? visible : [typeof device === "number" ? visible[device] : findByUuid(inventory.cards, device)];
  const chosen = candidates.filter((each) => each !== undefined);
  if (chosen.length === 0) return none(describeMissing(inventory, visible, request));

  const ordinalOf = (wanted: Device) => {
    const ordinal = visible.findIndex((each) => each && uuidOf(each) === uuidOf(wanted));
    return ordinal < 0 ? null : ordinal;
  };
  return {
    devices: chosen.map((each) => ({
      index: ordinalOf(each),
      nvmlIndex: each.card.index,
      name: (each.instance ?? each.card).name,
      uuid: uuidOf(each),
      totalBytes: (each.instance ?? each.card).totalBytes,
      mig: each.instance !== null,
      driverVersion: inventory.driverVersion,
    })),
    targets: chosen.map((each) => ({
      card: each.card.index,
      instance: each.instance && each.card.instances.indexOf(each.instance),
      cudaOrdinal: inventory.cudaFault ? null : ordinalOf(each),
    })),
    error: null,
    warning:
      inventory.cudaFault && orderNeedsCuda(inventory, request)
        ? "CUDA cannot be asked and the cards differ, so they are numbered by PCI bus. To be sure of the card, set CUDA_DEVICE_ORDER=PCI_BUS_ID for the job, or give its UUID as the option device."
        : null,
    advice:
      request.device === undefined && device !== ofRank
        ? `Local rank ${request.localRank} sees ${visible.length} cards, but TensorFlow.js computes on the first, so that one is watched and the ranks share it. Show each rank one card, with CUDA_VISIBLE_DEVICES set to its local rank.`
        : null,
  };
}
