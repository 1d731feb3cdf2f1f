"""Puts one fault into the work of a real OpenCL device: a flipped bit in its memory, or a mistake of its driver."""

import random
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from unittest.mock import patch

import numpy as np
import pyopencl as cl

from owl.gpu.fft.passes import Passes, register_bytes
from owl.gpu.opencl.stream import Stream
from tests.gpu.kit import device

FLIPS = "points", "tables", "carries", "checksum"
FAULTS = *FLIPS, "lost launches", "repeated launch", "lost transfer"


def allocated():
    return [buffer for owner in device().memory._owners for buffer in owner._buffers]


@dataclass
class Saboteur:
    """Counts the launches while `is_open`, and strikes at the first chance from launch `at` on. Use it in `with`.

    `reads` gets each residue that is read from then on, or every one if `at` is None."""

    rng: random.Random
    fault: str | None = None
    at: int | None = None
    is_open: bool = False
    launches: int = 0
    has_struck: bool = False
    reads: list = field(default_factory=list)

    def __enter__(self):
        self._foreign, self._tables, self._passes, self._to_lose = allocated(), [], None, 0
        self._patches = ExitStack()
        wrappers = {"launch": self._launch, **dict.fromkeys(["upload", "download", "fill"], self._transfer)}
        for owner, names in (Stream, wrappers), (Passes, {"upload": self._upload_table, "read": self._read}):
            for name, wrapper in names.items():
                self._patches.enter_context(patch.object(owner, name, _wrapped(getattr(owner, name), wrapper)))
        return self

    def __exit__(self, *error):
        self._patches.close()

    @property
    def _is_due(self):
        return self.is_open and self.at is not None and self.launches >= self.at and not self.has_struck

    def _upload_table(self, upload, passes, table):
        self._passes = passes
        self._tables.append(upload(passes, table))
        return self._tables[-1]

    def _read(self, read, *arguments):
        value = read(*arguments)
        if self.has_struck or self.at is None:
            self.reads.append(value)
        return value

    def _transfer(self, transfer, *arguments):
        if self._is_due and self.fault == "lost transfer":
            self.has_struck = True
        else:
            transfer(*arguments)

    def _launch(self, launch, stream, work):
        if self._is_due:
            work = self._strike(launch, stream, work)
        self.launches += self.is_open
        if self._to_lose:
            self._to_lose -= 1
        else:
            launch(stream, work)

    def _strike(self, launch, stream, work):
        """Cause the fault, if this launch gives the chance. Return what is then left to launch."""
        if self.fault == "lost launches":
            self._to_lose, self.has_struck = self.rng.randint(1, 6), True  # up to two whole squarings
        elif self.fault == "repeated launch":
            launch(stream, work)
            self.has_struck = True
        elif self.fault == "carries" and work.kernel.function_name == "width":
            # The groups draw turns, so a launch can be cut in two. In between, carries wait in their slots.
            first = self.rng.randrange(work.group, work.threads, work.group)
            launch(stream, replace(work, threads=first))
            self._flip(stream, self._full_slots(stream))
            return replace(work, threads=work.threads - first)
        elif self.fault == "carries" and work.kernel.function_name in ("enter", "sum_words"):
            self._flip(stream, self._carries_in_registers())
        elif self.fault in FLIPS and self.fault != "carries":
            self._flip(stream, self._spans())
        return work

    def _spans(self):
        """Return the (buffer, range of bytes) of all that the fault may strike."""
        own = [buffer for buffer in allocated() if not _is_among(buffer, self._foreign)]
        checksum = self._passes.checksum if self._passes and self._passes.plan.has_checksum else None
        log, weights = checksum._sum_words._arguments[1:3] if checksum else (None, None)
        if self.fault == "checksum":
            return [self.rng.choice([(log, range(8 * max(1, checksum._entries_used))), (weights, range(weights.size))])]
        own = [buffer for buffer in own if not _is_among(buffer, [log, weights])]
        return [(each, range(each.size)) for each in own if _is_among(each, self._tables) == (self.fault == "tables")]

    def _carries_in_registers(self):
        plan = self._passes.plan
        size, digits = register_bytes(plan), plan.shape.words * plan.shape.type.digit_bytes
        registers = [buffer for buffer in self._passes.memory._buffers if buffer.size == plan.lanes * size]
        return [(each, range(at + digits, at + size)) for each in registers for at in range(0, each.size, size)]

    def _full_slots(self, stream):
        bits = min(self._passes._carries)
        buffer = self._passes._carries[bits]
        slots = np.empty(8 * buffer.size // bits, f"int{bits}")
        cl.enqueue_copy(stream.queue, slots, buffer)
        full = np.flatnonzero(slots != np.iinfo(slots.dtype).min).tolist()
        return [(buffer, range(slot * slots.itemsize, (slot + 1) * slots.itemsize)) for slot in full]

    def _flip(self, stream, spans):
        ((buffer, span),) = self.rng.choices(spans, [len(span) for _, span in spans])
        byte, place = np.zeros(1, np.uint8), self.rng.choice(span)
        cl.enqueue_copy(stream.queue, byte, buffer, src_offset=place)
        cl.enqueue_copy(stream.queue, buffer, byte ^ np.uint8(1 << self.rng.randrange(8)), dst_offset=place)
        self.has_struck = True


def _wrapped(method, wrapper):
    return lambda *arguments: wrapper(method, *arguments)


def _is_among(buffer, buffers):
    return any(buffer is other for other in buffers)
