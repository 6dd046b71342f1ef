// Every channel that is sampled and every figure that is worked out from one, each defined here and nowhere else.
// After a change, `npm run generate` rewrites the C++ side. docs/architecture.md has the recipe.
import type { ChannelDefinition, FigureDefinition } from "./definitions.js";

export const HOST_CHANNELS = {
  cpu: {
    unit: "percent",
    rows: "mean",
    plus: "childCpu",
    exportKey: "cpu_percent",
    timelineKey: "cpuPercent",
    prometheus: ["cpu_cores", "CPU in use by the process and its descendants."],
  },
  childCpu: { unit: "percent", rows: "mean" },
  /** What the descendants add to `hostMemory`. */
  childResident: { unit: "bytes", rows: "peak", exportKey: "descendants_memory_bytes" },
  /** Resident memory of the process and its descendants. Where a run is recorded, a page that two share counts once. */
  hostMemory: {
    unit: "bytes",
    rows: "peak",
    exportKey: "host_memory_bytes",
    timelineKey: "hostMemoryBytes",
    prometheus: ["host_memory_bytes", "Resident memory of the process and its descendants."],
  },
  tensors: {
    unit: "bytes",
    rows: "peak",
    exportKey: "tensor_bytes",
    timelineKey: "tensorBytes",
    prometheus: ["tensor_bytes", "Live tensors, each buffer once."],
  },
  allocator: { unit: "bytes", rows: "peak" },
  allocatorLimit: { unit: "bytes", rows: "peak" },
  /** In use on the JS heap of the profiler's thread, garbage included. */
  heap: { unit: "bytes", rows: "peak", prometheus: ["heap_bytes", "In use on the JavaScript heap."] },
  /** The pages of that heap, with their free room. */
  heapResident: { unit: "bytes", rows: "peak", exportKey: "heap_resident_bytes" },
  arrayBuffers: { unit: "bytes", rows: "peak", exportKey: "array_buffer_bytes" },
  /** The running total of pauses for garbage collection. */
  collecting: { unit: "seconds", rows: "peak" },
} as const satisfies Record<string, ChannelDefinition>;

export const GPU_CHANNELS = {
  utilization: {
    unit: "percent",
    rows: "mean",
    exportKey: "utilization_percent",
    timelineKey: "utilizationPercent",
    prometheus: ["gpu_utilization_ratio", "Share of time in which a kernel ran."],
  },
  cardMemory: {
    unit: "bytes",
    rows: "peak",
    exportKey: "card_memory_bytes",
    timelineKey: "memoryUsedBytes",
    prometheus: ["gpu_memory_used_bytes", "Memory in use on the whole card."],
  },
  processMemory: {
    unit: "bytes",
    rows: "peak",
    exportKey: "process_memory_bytes",
    prometheus: ["gpu_process_memory_bytes", "Memory on the card of this process and its descendants."],
  },
  otherMemory: { unit: "bytes", rows: "peak", exportKey: "other_processes_memory_bytes" },
  allocated: {
    unit: "bytes",
    rows: "peak",
    exportKey: "allocated_bytes",
    timelineKey: "allocatedBytes",
    prometheus: ["gpu_allocated_bytes", "In use from TensorFlow's allocator, or else from CUDA's memory pool."],
  },
  reserved: {
    unit: "bytes",
    rows: "peak",
    exportKey: "reserved_bytes",
    prometheus: ["gpu_reserved_bytes", "Reserved by CUDA's memory pool."],
  },
  power: {
    unit: "watts",
    rows: "mean",
    exportKey: "power_watts",
    timelineKey: "powerWatts",
    prometheus: ["gpu_power_watts", "Power of the card."],
  },
  temperature: {
    unit: "celsius",
    rows: "peak",
    exportKey: "temperature_celsius",
    timelineKey: "temperatureCelsius",
    prometheus: ["gpu_temperature_celsius", "Temperature of the card."],
  },
  smClock: {
    unit: "hertz",
    rows: "mean",
    exportKey: "sm_clock_hertz",
    prometheus: ["gpu_sm_clock_hertz", "Clock of the card's multiprocessors."],
  },
  memoryClock: { unit: "hertz", rows: "mean" },
  throttle: { unit: "throttleBits", rows: "bits", exportKey: "throttle_bits" },
  memoryUtilization: {
    unit: "percent",
    rows: "mean",
    exportKey: "memory_utilization_percent",
    prometheus: ["gpu_memory_utilization_ratio", "Share of time in which the card's memory was read or written."],
  },
  smActivity: {
    unit: "percent",
    rows: "mean",
    exportKey: "sm_activity_percent",
    prometheus: ["gpu_sm_activity_ratio", "Share of the multiprocessors that were busy."],
  },
  tensorActivity: {
    unit: "percent",
    rows: "mean",
    exportKey: "tensor_activity_percent",
    prometheus: ["gpu_tensor_activity_ratio", "Share of time in which the tensor cores worked."],
  },
  dramActivity: {
    unit: "percent",
    rows: "mean",
    exportKey: "dram_activity_percent",
    prometheus: ["gpu_dram_activity_ratio", "Share of the memory's bandwidth that was used."],
  },
} as const satisfies Record<string, ChannelDefinition>;

export type HostChannel = keyof typeof HOST_CHANNELS;
export type GpuChannel = keyof typeof GPU_CHANNELS;

export const HOST_FIGURES = {
  /** Ticks of the sampler. */
  sampleCount: { channel: "cpu", statistic: "count", unit: "count" },
  /** Live tensors, each buffer once. Absolute, not relative to the start. */
  tensorPeakBytes: {
    channel: "tensors",
    statistic: "exactPeak",
    noGaps: true,
    metric: "tensor_mem_peak_gb",
    exportKey: "tensor_bytes",
    column: [1, "Tensors"],
  },
  /** Resident memory of this process and its descendants. */
  hostMemoryPeakBytes: {
    channel: "hostMemory",
    statistic: "sampledPeak",
    summedWhile: "childResident",
    metric: "cpu_mem_gb",
    exportKey: "host_memory_bytes",
    column: [2, "Host"],
  },
  /** This process and its descendants, without the profiler's own threads. 100 is one core. */
  cpuMeanPercent: { channel: "cpu", statistic: "cpuMean", needs: "second", metric: "cpu_util_mean" },
  /** In use from TensorFlow's own allocator, on the device that it computes on. Kernels' scratch memory counts. */
  allocatorPeakBytes: {
    channel: "allocator",
    statistic: "exactPeak",
    noGaps: true,
    metric: "allocator_peak_gb",
    column: [2.5, "Allocator", "optional"],
  },
  /** The most that this allocator will hand out. */
  allocatorLimitBytes: {
    channel: "allocatorLimit",
    statistic: "exactPeak",
    noGaps: true,
    metric: "allocator_limit_gb",
  },
  /** In use on this thread's JS heap, garbage included. It is read before each collection, where it is highest. */
  heapPeakBytes: {
    channel: "heap",
    statistic: "sampledPeak",
    needs: "ticks",
    metric: "heap_peak_gb",
    column: [2.1, "Heap", "optional"],
  },
  /** This thread's pauses for garbage collection. */
  gcSeconds: { channel: "collecting", statistic: "increase", metric: "gc_s", column: [2.2, "GC", "optional"] },
} as const satisfies Record<string, FigureDefinition<HostChannel>>;

export const GPU_FIGURES = {
  /** Ticks of the sampler at which the card answered. */
  sampleCount: { channel: "cardMemory", statistic: "count", unit: "count" },
  /** The share of time in which any kernel ran, not the share of cores in use. */
  utilizationMeanPercent: {
    channel: "utilization",
    statistic: "mean",
    needs: "second",
    metric: "util_mean",
    exportKey: "utilization_percent",
    reportKey: "utilizationMeanPercent",
    column: [5, "Util"],
  },
  utilizationMinPercent: { channel: "utilization", statistic: "lowest", needs: "second", metric: "util_min" },
  utilizationMaxPercent: { channel: "utilization", statistic: "highest", needs: "second", metric: "util_max" },
  /** The whole card, all processes. */
  memoryUsedMeanBytes: { channel: "cardMemory", statistic: "mean", needs: "ticks", metric: "mem_used_mean_gb" },
  /** The whole card, all processes. */
  memoryUsedPeakBytes: {
    channel: "cardMemory",
    statistic: "sampledPeak",
    metric: "mem_used_max_gb",
    exportKey: "card_memory_bytes",
    reportKey: "cardMemoryPeakBytes",
    column: [4, "Card"],
  },
  /** This process and its descendants as the driver sees them, their CUDA contexts included. */
  processMemoryPeakBytes: { channel: "processMemory", statistic: "sampledPeak", metric: "mem_process_peak_gb" },
  /** In use from this process's allocator. */
  allocatedPeakBytes: {
    channel: "allocated",
    statistic: "exactPeak",
    fallback: ["tensorPeakBytes", "Live tensor bytes, without the scratch memory of kernels."],
    metric: "mem_allocated_peak_gb",
    exportKey: "allocated_bytes",
    reportKey: "allocatedPeakBytes",
    column: [3, "Alloc", "optional"],
  },
  /** Held by this process's allocator, in use or not. */
  reservedPeakBytes: {
    channel: "reserved",
    statistic: "exactPeak",
    fallback: ["processMemoryPeakBytes", "The process's memory as the driver sees it."],
    metric: "mem_reserved_peak_gb",
  },
  energyJoules: {
    channel: "power",
    statistic: "energy",
    unit: "joules",
    needs: "second",
    wholeCard: true,
    metric: "energy_j",
    reportKey: "energyJoules",
    column: [6, "Energy"],
  },
  powerMeanWatts: {
    channel: "power",
    statistic: "powerMean",
    needs: "second",
    wholeCard: true,
    metric: "power_mean_w",
  },
  /** The highest sample of power that describes only time inside the section. */
  powerPeakWatts: {
    channel: "power",
    statistic: "sampledPeak",
    needs: "second",
    wholeCard: true,
    metric: "power_max_w",
  },
  temperaturePeakCelsius: { channel: "temperature", statistic: "sampledPeak", metric: "temperature_max_c" },
  smClockMeanHertz: { channel: "smClock", statistic: "mean", needs: "second", metric: "sm_clock_mean_mhz" },
  memoryClockMeanHertz: { channel: "memoryClock", statistic: "mean", needs: "second", metric: "mem_clock_mean_mhz" },
  /** Every reason for lowered clocks that was seen. */
  throttleReasons: { channel: "throttle", statistic: "bits", metric: "throttle_reasons", exportKey: "throttle_bits" },
  /** The share of time in which the card's memory was read or written, not the share of it that is in use. */
  memoryUtilizationMeanPercent: {
    channel: "memoryUtilization",
    statistic: "mean",
    needs: "second",
    metric: "mem_util_mean",
  },
  /** The share of the multiprocessors that were busy. This one and the next two need Hopper or later. */
  smActivityMeanPercent: {
    channel: "smActivity",
    statistic: "mean",
    needs: "second",
    metric: "sm_activity_mean",
    column: [5.1, "SMs", "optional"],
  },
  /** The share of time in which the tensor cores worked. */
  tensorActivityMeanPercent: {
    channel: "tensorActivity",
    statistic: "mean",
    needs: "second",
    metric: "tensor_activity_mean",
    column: [5.2, "Tensor cores", "optional"],
  },
  /** The share of the memory's bandwidth that was used. */
  dramActivityMeanPercent: {
    channel: "dramActivity",
    statistic: "mean",
    needs: "second",
    metric: "dram_activity_mean",
    column: [5.3, "DRAM", "optional"],
  },
} as const satisfies Record<string, FigureDefinition<GpuChannel>>;

export type HostFigure = keyof typeof HOST_FIGURES;
export type GpuFigure = keyof typeof GPU_FIGURES;
