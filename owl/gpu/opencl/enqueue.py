"""Queues a kernel without an event, which pyopencl cannot do, and sets a number among its arguments faster than it.

An event takes about 2 us of an H100's time between two kernels: a thirtieth of a squaring at 8M words.
"""

import ctypes
import struct
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyopencl as cl

# The OpenCL library that pyopencl has loaded. Except on Windows, a library also gives the symbols of those it needs.
# There pyopencl's wheel brings its own under another name, and the system's may be missing or of another version.
_brought = map(str, Path(cl.__file__).parents[1].glob("pyopencl.libs/opencl*.dll"))
_library = ctypes.CDLL(next(_brought, "OpenCL") if sys.platform == "win32" else cl._cl.__file__)
_enqueue, _set_argument = _library.clEnqueueNDRangeKernel, _library.clSetKernelArg
_POINTER, _COUNT = ctypes.c_void_p, ctypes.c_uint32
_enqueue.argtypes = [_POINTER, _POINTER, _COUNT, _POINTER, _POINTER, _POINTER, _COUNT, _POINTER, _POINTER]
_set_argument.argtypes = [_POINTER, _COUNT, ctypes.c_size_t, ctypes.c_char_p]


@dataclass(frozen=True)
class Range:
    """A kernel over so many work-items, in groups of a given size or else of the driver's choice."""

    kernel: cl.Kernel
    threads: int
    group: int | None

    def set_number(self, index: int, number: int) -> None:
        value = struct.pack("i", number)
        if _set_argument(self._arguments[0], index, len(value), value):
            self.kernel.set_arg(index, value)

    def enqueue(self, queue: cl.CommandQueue) -> None:
        # A launch that fails queues nothing. It is made again through pyopencl, which names the error.
        if _enqueue(queue.int_ptr, *self._arguments):
            self.enqueue_with_event(queue)

    def enqueue_with_event(self, queue: cl.CommandQueue) -> cl.Event:
        return cl.enqueue_nd_range_kernel(queue, self.kernel, (self.threads,), (self.group,) if self.group else None)

    @cached_property
    def _arguments(self) -> tuple[Any, ...]:
        threads, group = (ctypes.pointer(ctypes.c_size_t(n)) if n else None for n in (self.threads, self.group))
        return self.kernel.int_ptr, 1, None, threads, group, 0, None, None
