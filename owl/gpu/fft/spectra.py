"""The buffers that hold spectra: see spectra.cl."""

import math

import numpy as np

from owl.errors import OutOfMemoryError
from owl.gpu.fft.plan import Plan
from owl.gpu.opencl.memory import Allocations

MAX_PARTS = 8


def slot_bytes(plan: Plan) -> int:
    return plan.height_groups * _tile_bytes(plan)


def most_slots(plan: Plan, largest: int) -> int:
    """Return the slots that fit where one allocation may have `largest` bytes."""
    return largest // (math.ceil(plan.height_groups / MAX_PARTS) * _tile_bytes(plan))


def _tile_bytes(plan: Plan) -> int:
    return 2 * plan.line * plan.shape.type.point_bytes


class Spectra:
    def __init__(self, memory: Allocations, plan: Plan, slots: int, largest: int) -> None:
        if slots > most_slots(plan, largest):
            raise OutOfMemoryError(f"{slots} buffers are more than the device allows in {MAX_PARTS} allocations")
        tiles, row_bytes = plan.height_groups, slots * _tile_bytes(plan)
        each = largest // row_bytes
        self.parts = [memory.add(min(each, tiles - first) * row_bytes) for first in range(0, tiles, each)]
        unused = self.parts[:1] * (MAX_PARTS - len(self.parts))
        self.arguments = *self.parts, *unused, np.uint32(min(each, tiles)), np.uint32(slots)
        self.slot_bytes = slot_bytes(plan)
        self.tile_points = 2 * plan.line
        self.bins = tiles * self.tile_points
