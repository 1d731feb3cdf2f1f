"""The shape and the options that owl starts from on a GeForce, by its series.

They follow from what NVIDIA publishes of each, and from measurements on an H100 and an H200: see docs/speed.md.
No GeForce has been measured, so the tuner is free to change them all."""

from dataclasses import replace
from typing import NamedTuple

from owl.gpu.fft.channels import M61
from owl.gpu.fft.number_types import FP32_M31, NumberType
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.shapes import Shape
from owl.gpu.fft.variant import NEITHER, ONLY_WIDTH, PerPass
from owl.gpu.opencl.build import architecture
from owl.gpu.opencl.devices import Device
from owl.gpu.tuning.use import LONGEST_RING, KernelOptions


class _Series(NamedTuple):
    shuffle: PerPass  # T2_SHUFFLE for FP32+M31's large tiles, so that two width groups fit a multiprocessor
    local_kb: int = 100  # of a multiprocessor
    imad_sums: bool = False  # where FP32 has a pipe of its own, which leaves the multiplier free
    has_ring: bool = False  # where the points leave the L2 cache first, so that a ring of slots can stay in it
    kept_mb: int = 0  # KEEP_POINTS: half of the series' smallest L2 cache, as tables and code need the rest


_SERIES: dict[str | None, _Series] = {
    "sm_75": _Series(NEITHER, local_kb=64),  # GTX 16 and RTX 20
    "sm_86": _Series(ONLY_WIDTH, imad_sums=True, has_ring=True),  # RTX 30
    "sm_89": _Series(ONLY_WIDTH, imad_sums=True, has_ring=True, kept_mb=12),  # RTX 40
    "sm_120": _Series(ONLY_WIDTH, has_ring=True, kept_mb=12),  # RTX 50, which does integers in both pipes
}

_SMALL_TILE = 2048  # points
_WARM_UP_GROUPS = 16


def starting_shape(device: Device, usual: Shape) -> Shape:
    """Return the shape to start from at the size of a usual one.

    In FP32+M31 a middle of 9 leaves nearly half of the height pass's threads idle. One of 18 does not, and it halves
    the width, which suits a GeForce's small L1 cache. Its 288 threads are too many for some other cards."""
    if architecture(device) in _SERIES and (usual.type, usual.middle, usual.height) == (FP32_M31, 9, 128):
        return replace(usual, width=usual.width // 2, middle=18)
    return usual


def starting_options(device: Device, plan: Plan) -> KernelOptions:
    """Return the options in which the device's series differs from `plan`, which has the defaults of any GPU."""
    if (series := _SERIES.get(architecture(device))) is None:
        return {}
    options: dict[str, object] = {
        "imad_sums": series.imad_sums,
        "carry_ring": _ring(device, plan) if series.has_ring else 0,
        **_keeping(series.kept_mb, plan.shape.type),
    }
    if 2 * plan.local_bytes >= series.local_kb * 2**10:  # or a multiprocessor would hold only one work-group
        options["t2_shuffle"] = NEITHER
    if plan.shape.type != FP32_M31 or max(plan.width_layers.cells, plan.height_layers.cells) <= _SMALL_TILE:
        return options
    # A third group of the height pass needs both less local memory and fewer registers, and the tuner tries only one
    # change at a time. With the channels apart, none of those registers spill in a squaring.
    options |= {"t2_shuffle": series.shuffle, "few_registers": True, "channels_apart": 2}
    if (plan.shape.middle, plan.shape.height) == (18, 128):  # these were faster in the shapes of `starting_shape`
        options |= {"channels_apart": 1, "four_columns": plan.shape.width == 512}
    return options


def _keeping(mb: int, number_type: NumberType) -> KernelOptions:
    """Return the options that keep so many MB of points in the L2 cache. Those push M61's long code out of it, so then
    a warm-up fetches the code. Three channels have no register to spare for that, and keep nothing."""
    if not mb or len(number_type.channels) == 3:
        return {}
    return {"keep_points": mb, "warm_up": _WARM_UP_GROUPS if M61 in number_type.channels else 0}


def _ring(device: Device, plan: Plan) -> int:
    """Return a ring with a place for each work-group that could run at once. A shorter one would hold some up."""
    groups_a_unit = max(4, 1024 // plan.width_layers.threads)
    return min(LONGEST_RING, groups_a_unit * device.handle.max_compute_units)
