// Turns the addon's fault codes (native/base/fault.h, nvml.h, cuda.h) into a cause and a fix.
import { NO_ALLOCATOR, POOL_UNUSED } from "../../figures/gaps.js";
import type { Fault, Inventory } from "../addon/addon.js";

const OWN: Record<number, (call: string) => string> = {
  [-1]: () => "The sensor had not been read yet.",
  [-2]: (call) => `This driver has no ${call}. A newer driver may.`,
  [-3]: (call) => `${call} gave a value that no card could have, so it was dropped.`,
  [-4]: () =>
    "The driver does not list this process on the card: either it has not used the GPU, or it runs in a container that has its own process ids (docker run --pid=host shares them).",
  [-5]: () => "The driver withholds the memory of single processes here, as it does on WSL and Windows.",
  [-6]: () => POOL_UNUSED,
  [-7]: () => "CUDA cannot reach this card from this process, so its memory pool cannot be read.",
  [-8]: () => "The process is exiting.",
  [-9]: (call) => `${call} could not be read.`,
  [-10]: () => NO_ALLOCATOR,
  [-11]: (call) => `${call} can be read only in libtensorflow 2.8 and 2.9, which tfjs-node 4 brings.`,
  [-12]: (call) => `${call} is not laid out as expected in this build of libtensorflow, so it is left alone.`,
  [-13]: (call) => `${call} is not its default one. Unset TF_GPU_ALLOCATOR to have it read.`,
  [-14]: (call) => `On the CPU, ${call} keeps figures only under TF_CPU_ALLOCATOR_USE_BFC=true.`,
  [-15]: (call) => `${call} did not answer in time.`,
  [-17]: () => "Sampling needs CUPTI 13 or later, since older versions have crashed jobs as they left.",
  [-18]: () => "Another profiler in this process traces kernels already.",
  [-19]: () =>
    "A second thread uses CUDA, so CUPTI cannot be left safely. It has been switched off, which leaves a part of its cost.",
  [-16]: () => "Only cards from Hopper on report the activity of their SMs, tensor cores and DRAM.",
};

const NVML: Record<number, string> = {
  3: "This card, or the mode it is in, does not report it",
  4: "This user may not read it. Under MIG, select an instance by its UUID",
  6: "The driver had no reading yet",
  9: "The NVIDIA driver is not loaded. Install or load it, and check with nvidia-smi",
  13: "This driver does not implement the call. A newer driver may",
  15: "The GPU has fallen off the bus. Reset it or reboot, and look for Xid errors in dmesg",
  16: "The GPU needs a reset (nvidia-smi --gpu-reset)",
  17: "The operating system blocks access to the GPU. In a container, pass the device in (docker run --gpus all)",
  18: "The NVIDIA library and the kernel driver have mismatched versions, as after a driver upgrade. Reboot",
  21: "The driver had no reading yet",
  27: "The driver had no reading yet",
  28: "No NVIDIA GPU was found. Check with nvidia-smi",
};

const CUDA: Record<number, string> = {
  34: "libcuda.so.1 is the toolkit's stub. Take the stubs folder off LD_LIBRARY_PATH",
  100: "CUDA sees no device. Check CUDA_VISIBLE_DEVICES",
  801: "This card has no CUDA memory pools",
  803: "The CUDA library and the kernel driver have mismatched versions. Reboot",
};

const CUPTI: Record<number, string> = {
  2: "This CUPTI is too old for the card. Install a newer one",
  14: "This CUPTI does not work with this driver. Install the one of the driver's CUDA version",
  15: "CUPTI could not start: there is no NVIDIA driver, or one too old for this CUPTI",
  35: "This user may not profile the GPU. See NVIDIA's page on ERR_NVGPUCTRPERM",
  39: "Another profiler, such as Nsight, already has CUPTI. Run one at a time",
  999: "CUPTI failed for an unknown reason, as it does where there is no NVIDIA driver",
};

export function describeFault({ call, code }: Fault): string {
  const own = OWN[code];
  if (call === "cuptiFatalError") return `CUPTI ended with a fatal error (${code}), and traced nothing after that.`;
  if (own) return own(call);
  const cause =
    (call.startsWith("nvml") ? NVML : call.startsWith("cupti") ? CUPTI : CUDA)[code] ??
    "The driver reported an error. Check with nvidia-smi";
  return `${cause} (${call} returned ${code}).`;
}

/** Why NVML sees no card at all; null where it sees one. */
export function describeNoDriver({ nvmlLoadError, nvmlFault, cards }: Inventory): string | null {
  if (nvmlLoadError) {
    const cause = nvmlLoadError.includes("No such file") ? "libnvidia-ml.so.1 is missing" : nvmlLoadError;
    return `No NVIDIA driver was found (${cause}). Install one, or in a container pass the GPU in (docker run --gpus all).`;
  }
  if (nvmlFault) return describeFault(nvmlFault);
  return cards.length === 0 ? `${NVML[28]}.` : null;
}

export function describeHang(call: string): string {
  return `The NVIDIA driver is not answering: a call to ${call} has not returned. Check with nvidia-smi, and look for Xid errors in dmesg.`;
}

export function describeSlowStart(call: string): string {
  return `The NVIDIA driver is still starting: a call to ${call} has not returned yet. Without persistence mode (nvidia-smi -pm 1), that takes seconds.`;
}
