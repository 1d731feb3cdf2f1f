"""A command queue that keeps the device busy without busy-waiting, and notices when the device stops answering."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from owl.errors import DeviceError, DeviceHangError, OutOfMemoryError
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.enqueue import Range
from owl.gpu.opencl.profile import Profile
from owl.throttle import PERIOD, THROTTLE

# NVIDIA's driver takes 256 launches with their events at once. With 512 it blocks, and spins a core meanwhile.
BATCHES_AHEAD = 3
MAX_BATCH = 64  # launches
BATCH_WORDS = 2**30  # so that a batch takes seconds even on a slow device, far from the watchdog's limit
THROTTLED_BATCH_SECONDS = PERIOD / 20  # so that the work that is queued ahead of a rest ends within the period
WATCHDOG_SECONDS = 300.0
MIN_SLEEP, MAX_SLEEP = 50e-6, 2e-3

# From any other call, OUT_OF_RESOURCES can also mean too many registers, or a kernel that crashed.
_NO_ROOM = "ALLOCATION_FAILURE", "INVALID_BUFFER_SIZE", "OUT_OF_HOST_MEMORY", "clCreateBuffer failed: OUT_OF_RESOURCES"


@contextmanager
def driver_errors() -> Iterator[None]:
    """Turn pyopencl's errors into DeviceError or OutOfMemoryError."""
    try:
        yield
    except cl.Error as error:
        raise _failure(f"the OpenCL driver reports: {str(error).splitlines()[0]}") from error


def _failure(message: str) -> DeviceError:
    """Return the error for a driver's message. Drivers allocate on first use, so any call may run out of memory."""
    return OutOfMemoryError(message) if any(code in message for code in _NO_ROOM) else DeviceError(message)


class Stream:
    def __init__(self, device: Device, words: int, profile: Profile | None = None, timed: bool = False) -> None:
        context, timing = device.context, cl.command_queue_properties.PROFILING_ENABLE
        self.queue = cl.CommandQueue(context, properties=timing) if timed or profile else cl.CommandQueue(context)
        self._profile = profile
        self._device = device
        self._batch = self._full_batch = max(1, min(MAX_BATCH, BATCH_WORDS // words))
        self._launches = 0  # since the queue was last empty
        self._busy_since = 0.0
        self._last_wait = 0.0  # the seconds slept at the end of the last batch
        self.is_hung = False  # then the driver must not be touched again
        self._pending: deque[cl.Event] = deque()

    def upload(self, buffer: cl.Buffer, data: bytes | NDArray[Any]) -> None:
        self.finish()  # a blocking copy would spin until its turn came
        cl.enqueue_copy(self.queue, buffer, data)

    def download(self, array: NDArray[Any], buffer: cl.Buffer) -> None:
        self.finish()
        cl.enqueue_copy(self.queue, array, buffer)

    def fill(self, buffer: cl.Buffer, pattern: np.generic) -> None:
        cl.enqueue_fill_buffer(self.queue, buffer, np.array([pattern]), 0, buffer.size)

    def launch(self, work: Range) -> None:
        """Enqueue a kernel. At the end of each batch, wait until at most BATCHES_AHEAD batches are pending."""
        if not self._launches:
            self._busy_since = time.perf_counter()
        self._launches += 1
        ends_batch = self._launches % self._batch == 0
        if not ends_batch and not self._profile:
            work.enqueue(self.queue)
            return
        event = work.enqueue_with_event(self.queue)
        if self._profile:
            self._profile.note(work.kernel, event)
        if ends_batch:
            self._pending.append(event)
            # Each sleep costs the CPU as much as a few launches, and one batch takes about as long as the last.
            self._last_wait = self._drain(BATCHES_AHEAD, max(MIN_SLEEP, 0.7 * self._last_wait), MAX_SLEEP)
            if THROTTLE.is_rest_due(self._busy_since):
                self.finish()

    def finish(self, promptly: bool = False) -> None:
        """Wait until the queue is empty, and rest if the throttle says so. `promptly` polls more often, for timing."""
        self._pending.append(cl.enqueue_marker(self.queue))
        self._drain(0, MIN_SLEEP, MIN_SLEEP if promptly else MAX_SLEEP)
        if self._launches:
            busy_seconds = max(time.perf_counter() - self._busy_since, MIN_SLEEP)
            fitting = math.ceil(self._launches * THROTTLED_BATCH_SECONDS / busy_seconds)
            self._batch, self._launches = min(fitting, self._full_batch) if THROTTLE.is_on else self._full_batch, 0
            THROTTLE.rest_after(busy_seconds)

    def _drain(self, keep: int, min_sleep: float, max_sleep: float) -> float:
        """Wait until only `keep` events are pending, and return the seconds slept."""
        self.queue.flush()
        return sum(self._wait(self._pending.popleft(), min_sleep, max_sleep) for _ in range(len(self._pending) - keep))

    def _wait(self, event: cl.Event, min_sleep: float, max_sleep: float) -> float:
        # This sums the sleeps and reads no clock, so that a machine that was suspended is not taken for hung.
        slept = 0.0
        while (status := event.command_execution_status) > cl.command_execution_status.COMPLETE:
            if slept > WATCHDOG_SECONDS:
                self.is_hung = True
                raise DeviceHangError(
                    f"{self._device.name} has not answered for {WATCHDOG_SECONDS:.0f} s: "
                    "if it stays stuck, restart the machine"
                )
            seconds = min(max(min_sleep, slept / 2), max_sleep)
            time.sleep(seconds)
            slept += seconds
        if status < 0:
            name = cl.status_code.to_string(status, "%d")  # type: ignore[operator]  # its stub is wrong
            raise _failure(f"{self._device.name} failed in a kernel, with OpenCL status {name}")
        return slept


class Launch:
    """A kernel with its arguments bound once, so that calling it costs as little as Python allows."""

    def __init__(self, stream: Stream, work: Range, *arguments: Any) -> None:
        self._stream, self._work = stream, work
        self._arguments = arguments  # a kernel does not keep its buffers alive
        self._leading: dict[int, Any] = {}
        for index, argument in enumerate(arguments, work.kernel.num_args - len(arguments)):
            work.kernel.set_arg(index, argument)

    def on(self, *leading: Any) -> "Launch":
        """Set the first arguments, which change from call to call, and return self. An int is passed as 32 bits.
        It skips those that are as it last set them, so nothing else may set them."""
        for index, argument in enumerate(leading):
            if isinstance(argument, int):
                if argument != self._leading.get(index):
                    self._work.set_number(index, argument)
            elif argument is not self._leading.get(index):
                self._work.kernel.set_arg(index, argument)
            self._leading[index] = argument
        return self

    def times_as_large(self, times: int) -> "Launch":
        """Return a launch of more work-items, which shares all arguments with this one."""
        larger = copy(self)
        larger._work = replace(self._work, threads=times * self._work.threads)
        return larger

    def __call__(self) -> None:
        self._stream.launch(self._work)


def run(launches: list[Launch], times: int = 1) -> None:
    calls = [(each._stream.launch, each._work) for each in launches]
    for _ in range(times):
        for launch, work in calls:
            launch(work)
