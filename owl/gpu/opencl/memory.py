"""Every allocation on a device goes through here, and is counted against the most that owl may take."""

from weakref import WeakKeyDictionary

import pyopencl as cl

from owl.arithmetic.binary import MIB
from owl.errors import OutOfMemoryError

# OpenCL does not tell how much is free, and an overfilled card can give wrong data without an error.
# A CPU's memory is the host's.
GPU_SHARE, GPU_RESERVE, CPU_SHARE = 0.9, 512 * MIB, 0.25


class Memory:
    def __init__(self, context: cl.Context, handle: cl.Device, is_own: bool) -> None:
        self._context = context
        self._total: int = handle.global_mem_size
        self._is_own = is_own
        self._owners: WeakKeyDictionary[Allocations, None] = WeakKeyDictionary()
        self.largest: int = handle.max_mem_alloc_size  # of one allocation
        self.limit(None)

    def limit(self, most_bytes: int | None, workers: int = 1) -> None:
        """To what -maxAlloc gives, or else to a safe share. So many workers on the device divide that evenly."""
        safe = max(self._total / 2, GPU_SHARE * self._total - GPU_RESERVE) if self._is_own else CPU_SHARE * self._total
        self.cap = min(self._total, most_bytes or int(safe)) // workers

    @property
    def used(self) -> int:
        return sum(owner.size for owner in self._owners)

    def allocations(self) -> "Allocations":
        owner = Allocations(self, self._context)
        self._owners[owner] = None
        return owner


class Allocations:
    """Buffers that are given back together."""

    def __init__(self, memory: Memory, context: cl.Context) -> None:
        self._memory, self._context = memory, context
        self._buffers: list[cl.Buffer] = []
        self.size = 0

    def add(self, size: int) -> cl.Buffer:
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
