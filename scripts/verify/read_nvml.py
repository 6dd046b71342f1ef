"""Prints what nvidia-ml-py reads from one card, as JSON in base units.

Arguments: the card's index, and the seconds between the two reads of its energy counter (default 2).
"""

import json
import os
import sys
import time

import pynvml as nvml

nvml.nvmlInit()
card = nvml.nvmlDeviceGetHandleByIndex(int(sys.argv[1]))
memory = nvml.nvmlDeviceGetMemoryInfo(card, version=nvml.nvmlMemory_v2)
processes = {each.pid: each.usedGpuMemory for each in nvml.nvmlDeviceGetComputeRunningProcesses(card)}

start, millijoules = time.monotonic(), nvml.nvmlDeviceGetTotalEnergyConsumption(card)
time.sleep(float(sys.argv[2]) if len(sys.argv) > 2 else 2)
counter_watts = (nvml.nvmlDeviceGetTotalEnergyConsumption(card) - millijoules) / 1000 / (time.monotonic() - start)

json.dump(
    {
        "name": nvml.nvmlDeviceGetName(card),
        "uuid": nvml.nvmlDeviceGetUUID(card),
        "driverVersion": nvml.nvmlSystemGetDriverVersion(),
        "totalBytes": memory.total,
        "usedBytes": memory.used,
        "processBytes": processes.get(os.getpid()),
        "utilization": nvml.nvmlDeviceGetUtilizationRates(card).gpu,
        "watts": nvml.nvmlDeviceGetPowerUsage(card) / 1000,
        "counterWatts": counter_watts,
        "celsius": nvml.nvmlDeviceGetTemperatureV(card, nvml.NVML_TEMPERATURE_GPU),
        "smHertz": nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_SM) * 1e6,
        "memoryHertz": nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_MEM) * 1e6,
        "powerCapped": bool(nvml.nvmlDeviceGetCurrentClocksEventReasons(card) & nvml.nvmlClocksEventReasonSwPowerCap),
    },
    sys.stdout,
)
