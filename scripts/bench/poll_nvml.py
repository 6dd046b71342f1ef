"""What Python users run: a thread that polls nvidia-ml-py every 10 ms. Prints its CPU µs per sample."""

import os
import threading
import time

import pynvml as nvml

SAMPLES = 200


def poll():
    nvml.nvmlInit()
    card = nvml.nvmlDeviceGetHandleByIndex(0)
    statm = os.open("/proc/self/statm", os.O_RDONLY)
    rows = []
    start, cpu = time.monotonic(), time.thread_time()
    for tick in range(1, SAMPLES + 1):
        rows.append(
            (
                nvml.nvmlDeviceGetUtilizationRates(card).gpu,
                nvml.nvmlDeviceGetMemoryInfo(card).used,
                nvml.nvmlDeviceGetPowerUsage(card),
                nvml.nvmlDeviceGetTotalEnergyConsumption(card),
                int(os.pread(statm, 128, 0).split()[1]),
            )
        )
        time.sleep(max(0, start + tick * 0.02 - time.monotonic()))
    print((time.thread_time() - cpu) / SAMPLES * 1e6)


threading.Thread(target=poll).start()
