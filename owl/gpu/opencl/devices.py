"""Lists the OpenCL devices, and numbers them for `-device`."""

import os
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property

import pyopencl as cl

from owl.errors import DeviceError
from owl.gpu.opencl.memory import Memory

_DIRECT3D_LAYER = "OpenCLOn12"


@dataclass(frozen=True)
class Device:
    number: int
    handle: cl.Device

    @property
    def name(self) -> str:
        return self.handle.name.strip()

    @property
    def driver(self) -> str:
        return f"{self.handle.platform.name} {self.handle.driver_version}"

    @property
    def is_gpu(self) -> bool:
        return bool(self.handle.type & cl.device_type.GPU)

    @property
    def is_card(self) -> bool:
        """True for a GPU with memory of its own, and False for an integrated one."""
        return self.is_gpu and not self.handle.host_unified_memory

    @property
    def has_fp64(self) -> bool:
        return self.has("cl_khr_fp64")

    @property
    def description(self) -> str:
        notes = ["GPU" if self.is_gpu else "CPU", f"{self.handle.global_mem_size / 2**30:.0f} GB"]
        notes += [self.handle.platform.name.strip(), *([] if self.has_fp64 else ["no FP64"])]
        return f"{self.name} ({', '.join(notes)})"

    def has(self, extension: str) -> bool:
        return extension in self.handle.extensions.split()

    @cached_property
    def context(self) -> cl.Context:
        return cl.Context([self.handle])

    @cached_property
    def memory(self) -> Memory:
        return Memory(self.context, self.handle, is_dedicated=self.is_card)


@cache
def list_devices() -> list[Device]:
    """Return each device once: GPUs first, and among them those with FP64 first."""
    found: dict[Hashable, Device] = {}
    for handles in _without_duplicates_on_direct3d(_platforms()):
        # A card under two platforms has the same name in both, and the same position among the devices of that name.
        name_counts: Counter[str] = Counter()
        for handle in handles:
            card, device = (handle.name, name_counts[handle.name]), Device(0, handle)
            found[card] = max(found.get(card, device), device, key=lambda d: d.has_fp64)
            name_counts[handle.name] += 1
    devices = sorted(found.values(), key=lambda d: (not d.is_gpu, not d.has_fp64))
    return [Device(number, device.handle) for number, device in enumerate(devices)]


def _without_duplicates_on_direct3d(platforms: list[list[cl.Device]]) -> list[list[cl.Device]]:
    """Drop each device of Microsoft's OpenCLOn12 whose maker has a driver of its own here.

    That layer names a card as Windows does, and AMD's driver names it by its chip, so the names do not match."""
    handles = [handle for handles in platforms for handle in handles if handle.type & cl.device_type.GPU]
    makers = {handle.vendor_id for handle in handles if handle.platform.name != _DIRECT3D_LAYER}
    duplicates = [
        handle for handle in handles if handle.platform.name == _DIRECT3D_LAYER and handle.vendor_id in makers
    ]
    return [[handle for handle in handles if handle not in duplicates] for handles in platforms]


def _platforms() -> list[list[cl.Device]]:
    """Return the devices of each platform that has OpenCL 1.2 or later.

    An older one, such as Mesa's Clover, cannot run owl's kernels, and would hide another driver of the same card.
    OpenCL reports an empty list of platforms or devices as an error."""
    platforms = []
    with suppress(cl.Error):
        for platform in cl.get_platforms():
            with suppress(cl.Error):
                if not platform.version.startswith(("OpenCL 1.0", "OpenCL 1.1")):
                    platforms.append(platform.get_devices())
    return platforms


def choose_device(number: int | None) -> Device:
    """Return the device with that number, ready for use. The default is the first that is not integrated."""
    devices = list_devices()
    if not devices:
        raise DeviceError(
            "no OpenCL device found: install your GPU's OpenCL driver or, to use the CPU on Linux, owl's [cpu] extra"
        )
    if number is not None and number not in range(len(devices)):
        raise DeviceError(f"there is no device {number}: `owl -h` lists the devices, from 0 to {len(devices) - 1}")
    device = max(devices, key=lambda d: d.is_card) if number is None else devices[number]
    if not device.is_gpu:
        # To save a register, PoCL 7.1 would read a value from local memory again after a barrier, when it has changed.
        os.environ.setdefault("POCL_PREGION_VALUE_REMAT", "0")
    return device
