"""Measures, in a moment, how a device's FP64 compares with its integers."""

import logging
from functools import cache

import numpy as np
import pyopencl as cl

from owl.errors import DeviceError
from owl.gpu.opencl.build import build_files
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.stream import Stream

SLOW_FP64_COST = 16.0  # a GeForce's
_TURNS, _THREADS_A_CORE, _RUNS = 1024, 2048, 4

log = logging.getLogger(__name__)


@cache
def fp64_cost(device: Device) -> float:
    """Return the time of a multiply-add in FP64, over that of one of 32 by 32 bits to 64. FP64 that does not
    build counts as slow, so that owl starts from kernels without it."""
    try:
        program = build_files(device, ("common/base", "common/rates"), {"TURNS": _TURNS})
    except DeviceError as error:
        log.info("%s cannot time its FP64, so owl takes it for slow: %s", device.name, error)
        return SLOW_FP64_COST
    stream = Stream(device, words=1, timed=True)
    threads = (device.handle.max_compute_units * _THREADS_A_CORE,)
    kernels = cl.Kernel(program, "in_fp64"), cl.Kernel(program, "in_integers")
    memory = device.memory.allocations()
    data = memory.add(80)
    stream.fill(data, np.int32(0))
    runs = [[kernel(stream.queue, threads, None, data) for kernel in kernels] for _ in range(_RUNS)]
    stream.finish()
    memory.release()
    fp64, integers = np.min(
        [[max(1, event.profile.end - event.profile.start) for event in run] for run in runs], axis=0
    )
    return float(fp64 / integers)
