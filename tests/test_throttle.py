"""The throttle under a real Stream, with a simulated device and clock."""

from itertools import pairwise
from types import SimpleNamespace

import pyopencl as cl
import pytest

from owl import throttle
from owl.gpu.opencl import stream
from owl.gpu.opencl.stream import Stream
from owl.throttle import PERIOD, Throttle, uninterrupted, working_clock


class Machine:
    """A clock, a command queue and a kernel in one."""

    def __init__(self):
        self.now = self.busy_until = 1000.013
        self.kernel_seconds, self.busy, self.rests = 1e-3, 0.0, []

    def perf_counter(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + 1e-5

    def flush(self):
        pass

    def enqueue(self, queue):
        if self.now - self.busy_until > 0.005:
            self.rests.append(self.now)
        self.busy_until = max(self.busy_until, self.now) + self.kernel_seconds
        self.busy += self.kernel_seconds

    def enqueue_with_event(self, queue):
        self.enqueue(queue)
        return Event(self)

    def run(self, seconds):
        """Launch kernels for so long, and return the share of that time in which they ran."""
        began, self.busy, self.rests = self.now, 0.0, []
        while self.now < began + seconds:
            self.stream.launch(self)
        self.stream.finish()
        return self.busy / (self.now - began)


class Event:
    def __init__(self, machine):
        self._machine, self._end = machine, machine.busy_until

    @property
    def command_execution_status(self):
        return int(self._machine.now < self._end)


@pytest.fixture
def machine(monkeypatch):
    machine = Machine()
    machine.throttle = Throttle()
    for module in throttle, stream:
        monkeypatch.setattr(module, "time", machine)
        monkeypatch.setattr(module, "THROTTLE", machine.throttle)
    monkeypatch.setattr(cl, "CommandQueue", lambda context: machine)
    monkeypatch.setattr(cl, "enqueue_marker", Event)
    machine.stream = Stream(SimpleNamespace(context=None), words=2**23)
    return machine


@pytest.mark.parametrize("kernel_seconds", [6e-5, 1e-3, 8e-3])
@pytest.mark.parametrize("share", [0.1, 0.6, 0.9])
def test_the_device_is_busy_for_its_share_of_every_period(machine, share, kernel_seconds):
    machine.throttle.share, machine.kernel_seconds = share, kernel_seconds
    machine.run(1)
    assert machine.run(5) == pytest.approx(share, abs=0.03)
    assert max(later - earlier for earlier, later in pairwise(machine.rests)) < 4.1 * PERIOD
    assert all(end % PERIOD < 0.001 for end in machine.rests)  # as another worker's do


def test_a_timing_has_no_rests_and_they_are_made_up_for_afterwards(machine):
    machine.throttle.share, began, working = 0.5, machine.now, working_clock()
    with uninterrupted():
        assert machine.run(1) > 0.99
    assert machine.now - began == pytest.approx(2 * machine.busy, abs=PERIOD + 0.01)
    assert working_clock() - working == pytest.approx(machine.busy, abs=0.01)


def test_there_are_no_rests_at_full_share_or_during_a_stop(machine):
    assert machine.run(1) > 0.99
    machine.throttle.share, machine.throttle.stop.requested = 0.1, True
    assert machine.run(1) > 0.99


def test_a_night_asleep_is_not_taken_for_work(machine):
    machine.throttle.share = 0.5
    machine.throttle.rest_after(8 * 3600)
    assert machine.throttle.rested < 11
