"""Allocates all of a device's buffers, and keeps their total within owl's limit."""

from weakref import WeakKeyDictionary

import pyopencl as cl

from owl.arithmetic.binary import MIB
from owl.errors import OutOfMemoryError

# OpenCL does not tell how much is free, and an overfilled card can give wrong data without an error.
# A CPU or an integrated GPU shares the host's memory, so owl takes less of it.
GPU_SHARE, GPU_RESERVE, CPU_SHARE = 0.9, 512 * MIB, 0.25


class Memory:
    def __init__(self, context: cl.Context, handle: cl.Device, is_dedicated: bool) -> None:
        self._context = context
        self._total: int = handle.global_mem_size
        self._is_dedicated = is_dedicated
        self._owners: WeakKeyDictionary[Allocations, None] = WeakKeyDictionary()
        self.largest: int = handle.max_mem_alloc_size  # the largest single allocation
        self.limit(None)

    def limit(self, max_bytes: int | None, workers: int = 1) -> None:
        """Set the limit to -maxAlloc's value, or else to a safe share, divided evenly among the device's workers."""
        safe = (
            max(self._total / 2, GPU_SHARE * self._total - GPU_RESERVE)
            if self._is_dedicated
            else CPU_SHARE * self._total
        )
        self.cap = min(self._total, max_bytes or int(safe)) // workers

    @property
    def used(self) -> int:
        return sum(owner.size for owner in self._owners)

    def allocations(self) -> "Allocations":
        owner = Allocations(self, self._context)
        self._owners[owner] = None
        return owner


class Allocations:
    """A group of buffers that are released together."""

    def __init__(self, memory: Memory, context: cl.Context) -> None:
        self._memory, self._context = memory, context
        self._buffers: list[cl.Buffer] = []
        self.size = 0

    def add(self, size: int) -> cl.Buffer:
        """Allocate a buffer of this many bytes, or raise OutOfMemoryError."""
        memory = self._memory
        if (needed := memory.used + size) > memory.cap:
            raise OutOfMemoryError(
                f"the work needs at least {-(-needed // MIB)} MiB of the device's memory, "
                f"and owl may take {memory.cap // MIB}: see -maxAlloc"
            )
        if size > memory.largest:
            raise OutOfMemoryError(
                f"the work needs {size // MIB} MiB in one piece, and the device allows {memory.largest // MIB}"
            )
        self._buffers.append(cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size))
        self.size += size
        return self._buffers[-1]

    def release(self) -> None:
        # OpenCL frees a buffer once the commands that use it are done, so there is nothing to wait for.
        while self._buffers:
            self._buffers.pop().release()
        self.size = 0
