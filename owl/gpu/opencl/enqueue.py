"""Calls OpenCL directly, to enqueue a kernel without an event and to set an integer argument quickly.

pyopencl always makes an event, which costs an H100 about 2 us between two kernels: a thirtieth of a squaring at 8M
words."""

import ctypes
import struct
import sys
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import pyopencl as cl

# The OpenCL library that pyopencl has loaded. Except on Windows, its symbols are reached through pyopencl's module.
# On Windows pyopencl's wheel bundles a copy under another name, and the system's may be missing or of another version.
_bundled = map(str, Path(cl.__file__).parents[1].glob("pyopencl.libs/opencl*.dll"))
library = ctypes.CDLL(next(_bundled, "OpenCL") if sys.platform == "win32" else cl._cl.__file__)
_enqueue, _set_argument = library.clEnqueueNDRangeKernel, library.clSetKernelArg
_handle = lru_cache(maxsize=64)(ctypes.c_void_p)
_NUMBER_BYTES = ctypes.c_size_t(4)


@dataclass(frozen=True)
class Range:
    """A kernel with its number of work-items, and its work-group size or None for the driver's choice."""

    kernel: cl.Kernel
    threads: int
    group: int | None

    def set_number(self, index: int, number: int) -> None:
        """Set a 32-bit integer argument. On failure pyopencl repeats the call, and raises the error."""
        value = struct.pack("i", number)
        if _set_argument(self._arguments[0], index, _NUMBER_BYTES, value):
            self.kernel.set_arg(index, value)

    def enqueue(self, queue: cl.CommandQueue) -> None:
        # A launch that fails queues nothing. It is repeated through pyopencl, which raises an error with its name.
        if _enqueue(_handle(queue.int_ptr), *self._arguments):
            self.enqueue_with_event(queue)

    def enqueue_with_event(self, queue: cl.CommandQueue) -> cl.Event:
        return cl.enqueue_nd_range_kernel(queue, self.kernel, (self.threads,), (self.group,) if self.group else None)

    @cached_property
    def _arguments(self) -> tuple[Any, ...]:
        """The rest of a launch's arguments, in forms that ctypes passes as they are: converting them takes it longer
        than the call."""
        threads, group = (ctypes.byref(ctypes.c_size_t(n)) if n else None for n in (self.threads, self.group))
        return _handle(self.kernel.int_ptr), 1, None, threads, group, 0, None, None
