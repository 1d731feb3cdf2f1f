"""Calls OpenCL directly, to enqueue a kernel without an event and to set an integer argument quickly.

pyopencl always makes an event, which costs an H100 about 2 us between two kernels: a thirtieth of a squaring at 8M
words."""

import ctypes
import struct
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyopencl as cl

# The OpenCL library that pyopencl has loaded. Except on Windows, its symbols are reached through pyopencl's module.
# On Windows pyopencl's wheel bundles a copy under another name, and the system's may be missing or of another version.
_bundled = map(str, Path(cl.__file__).parents[1].glob("pyopencl.libs/opencl*.dll"))
library = ctypes.CDLL(next(_bundled, "OpenCL") if sys.platform == "win32" else cl._cl.__file__)
_enqueue, _set_argument = library.clEnqueueNDRangeKernel, library.clSetKernelArg
_POINTER, _COUNT = ctypes.c_void_p, ctypes.c_uint32
_enqueue.argtypes = [_POINTER, _POINTER, _COUNT, _POINTER, _POINTER, _POINTER, _COUNT, _POINTER, _POINTER]
_set_argument.argtypes = [_POINTER, _COUNT, ctypes.c_size_t, ctypes.c_char_p]


@dataclass(frozen=True)
class Range:
    """A kernel with its number of work-items, and its work-group size or None for the driver's choice."""

    kernel: cl.Kernel
    threads: int
    group: int | None

    def set_number(self, index: int, number: int) -> None:
        """Set a 32-bit integer argument. On failure pyopencl repeats the call, and raises the error."""
        value = struct.pack("i", number)
        if _set_argument(self._arguments[0], index, len(value), value):
            self.kernel.set_arg(index, value)

    def enqueue(self, queue: cl.CommandQueue) -> None:
        # A launch that fails queues nothing. It is repeated through pyopencl, which raises an error with its name.
        if _enqueue(queue.int_ptr, *self._arguments):
            self.enqueue_with_event(queue)

    def enqueue_with_event(self, queue: cl.CommandQueue) -> cl.Event:
        return cl.enqueue_nd_range_kernel(queue, self.kernel, (self.threads,), (self.group,) if self.group else None)

    @cached_property
    def _arguments(self) -> tuple[Any, ...]:
        threads, group = (ctypes.pointer(ctypes.c_size_t(n)) if n else None for n in (self.threads, self.group))
        return self.kernel.int_ptr, 1, None, threads, group, 0, None, None
