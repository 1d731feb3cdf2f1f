"""Compiles the kernels, and finds out by compiling what a device can do."""

import warnings
from functools import cache, lru_cache

import pyopencl as cl

from owl.errors import DeviceError
from owl.gpu.fft.variant import Plan
from owl.gpu.opencl.cache import cached_build
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.program import File, passes_files, source

# How often a group looks for its carries before it gives up. On a GPU that is under the 2 s after which Windows
# resets it. On a CPU a look is quicker, and the other group's thread may have lost its core.
GPU_PATIENCE, CPU_PATIENCE = 2**20, 2**30


def build(device: Device, plan: Plan) -> cl.Program:
    patience = GPU_PATIENCE if device.is_gpu else CPU_PATIENCE
    defines = plan.defines | {"PATIENCE": patience, "ON_CPU": int(not device.is_gpu)}
    return build_files(device, passes_files(plan.shape.ntt), defines)


def build_files(device: Device, files: tuple[File, ...], defines: dict[str, int]) -> cl.Program:
    options = [f"-D{name}={value}" for name, value in defines.items()]
    if registers := defines.get("REGISTERS"):
        options.append(f"-cl-nv-maxrregcount={registers}")
    return _compile(device, source(*files), *options)


@lru_cache(maxsize=8)
def _compile(device: Device, text: str, *options: str) -> cl.Program:
    try:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            return cached_build(device, text, ["-cl-std=CL1.2", *options])
    except cl.Error as error:
        lines = str(error).splitlines()
        cause = next((line for line in lines if "error" in line), lines[0])
        raise DeviceError(f"the kernels do not build: {cause.strip()}") from error


def is_nvidia(device: Device) -> bool:
    """Whether NVIDIA's own compiler builds for it, whoever made the card."""
    return device.has("cl_nv_compiler_options")


@cache
def probe(device: Device, ptx: bool = False, cache_control: bool = False, local_bytes: int = 8) -> bool:
    """Whether a small kernel builds with those features, and with that much local memory."""
    defines = {"PTX": ptx, "CACHE_CONTROL": cache_control, "LOCAL_BYTES": local_bytes}
    try:
        _compile(device, source("common/probe"), *(f"-D{name}={value:d}" for name, value in defines.items()))
    except DeviceError:
        return False
    return True


def has_ptx(device: Device) -> bool:
    return is_nvidia(device) and probe(device, ptx=True)


def has_cache_control(device: Device) -> bool:
    return is_nvidia(device) and probe(device, cache_control=True)


def has_local_memory(device: Device, size: int) -> bool:
    """NVIDIA's driver reports 48 KB on every card, but builds and runs far more on some."""
    return size <= device.handle.local_mem_size or (is_nvidia(device) and probe(device, local_bytes=size))
