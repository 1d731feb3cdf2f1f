from types import SimpleNamespace

import pyopencl as cl
import pytest

from owl.errors import DeviceError, DeviceHangError, OutOfMemoryError
from owl.gpu.opencl import stream
from owl.gpu.opencl.enqueue import Range
from owl.gpu.opencl.stream import Launch, Stream, driver_errors
from tests.gpu.kit import device

STATUS = cl.command_execution_status


@pytest.fixture
def sleeps(monkeypatch):
    """Records the stream's sleeps, and skips them."""
    sleeps = []
    monkeypatch.setattr(stream.time, "sleep", sleeps.append)
    monkeypatch.setattr(stream, "WATCHDOG_SECONDS", 1.0)
    return sleeps


def test_the_watchdog_names_a_device_that_does_not_answer(sleeps):
    tested, gate = Stream(device(), words=2048), cl.UserEvent(device().context)
    cl.enqueue_barrier(tested.queue, wait_for=[gate])
    try:
        with pytest.raises(DeviceHangError, match="has not answered") as hang:
            tested.finish()
    finally:
        gate.set_status(STATUS.COMPLETE)
        tested.queue.finish()
    assert device().name in str(hang.value)
    assert sum(sleeps) == pytest.approx(stream.WATCHDOG_SECONDS, abs=2 * stream.MAX_SLEEP)
    assert stream.MIN_SLEEP <= min(sleeps) <= max(sleeps) <= stream.MAX_SLEEP


@pytest.mark.parametrize(("words", "batch"), [(2048, stream.MAX_BATCH), (stream.BATCH_WORDS // 4, 4)])
def test_only_a_few_batches_are_queued_ahead(sleeps, monkeypatch, words, batch):
    queued, never_done = [], SimpleNamespace(command_execution_status=STATUS.QUEUED)
    work = SimpleNamespace(enqueue=queued.append, enqueue_with_event=lambda queue: queued.append(queue) or never_done)
    tested = Stream(device(), words)
    with pytest.raises(DeviceHangError):
        for _ in range(10_000):
            tested.launch(work)
    assert len(queued) == (stream.BATCHES_AHEAD + 1) * batch


@pytest.mark.parametrize(
    ("status", "name", "kind"),
    [
        (-4, "MEM_OBJECT_ALLOCATION_FAILURE", OutOfMemoryError),
        (-5, "OUT_OF_RESOURCES", DeviceError),
        (-9999, "-9999", DeviceError),
    ],
)
def test_a_kernel_that_fails_is_an_error_and_no_hang(monkeypatch, status, name, kind):
    monkeypatch.setattr(cl, "enqueue_marker", lambda queue: SimpleNamespace(command_execution_status=status))
    with pytest.raises(DeviceError, match=f"failed in a kernel, with OpenCL status {name}") as failure:
        Stream(device(), words=2048).finish()
    assert failure.type is kind


@pytest.mark.parametrize(
    ("call", "kind"), [("clCreateBuffer", OutOfMemoryError), ("clEnqueueNDRangeKernel", DeviceError)]
)
def test_out_of_resources_means_memory_only_when_allocating(call, kind):
    with pytest.raises(DeviceError) as failure, driver_errors():
        raise cl.RuntimeError(f"{call} failed: OUT_OF_RESOURCES")
    assert failure.type is kind


def test_a_launch_that_the_driver_refuses_is_named():
    kernel = cl.Kernel(cl.Program(device().context, "kernel void f(global int *a) { *a = 1; }").build(), "f")
    with pytest.raises(cl.Error, match="INVALID_KERNEL_ARGS"):
        Stream(device(), words=2048).launch(Range(kernel, 1, None))


def test_only_arguments_that_have_changed_are_set():
    calls, buffer = [], object()

    def note(*call):
        calls.append(call)

    launch = Launch(None, SimpleNamespace(set_number=note, kernel=SimpleNamespace(num_args=3, set_arg=note)))
    launch.on(buffer, 0, 1000).on(buffer, 0).on(buffer, 1, 1000)
    assert calls == [(0, buffer), (1, 0), (2, 1000), (1, 1)]
