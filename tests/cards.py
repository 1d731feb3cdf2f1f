"""A simulated card: its timings are a formula, and its clock moves only when it works."""

from types import SimpleNamespace

from owl.errors import DeviceError
from owl.gpu.backend import engine_factory
from owl.gpu.opencl import devices
from owl.gpu.tuning import number_type, shipped, store, tuner
from owl.gpu.tuning.timing import Timing

P = 148777061
ITERATION_TIME = 130e-6


def ship(text, name="card"):
    """Add a file to the shipped settings of a card that is plugged in."""
    (shipped.FOLDER / f"{name}.toml").write_text(text, "utf-8")


class Card:
    """Stands in for the device, and for all that is run on it."""

    number, name, is_gpu, has_fp64 = 0, "Paper Card 9", True, True
    is_card = False  # so that nothing is built for it in the background

    def __init__(self, local_bytes=2**20):
        self.driver = "Paper 1.0"
        self.handle = SimpleNamespace(local_mem_size=local_bytes, max_work_group_size=256, driver_version="1.0")
        self.handle.max_compute_units, self.handle.vendor_id = 40, 0
        self.handle.compute_capability_major_nv, self.handle.compute_capability_minor_nv = 7, 5  # if `has` says NVIDIA
        self.memory = SimpleNamespace(limit=lambda most_bytes, workers: None, cap=2**33)
        self.iteration_time = lambda plan: ITERATION_TIME
        self.fp64_cost = 0.5
        self.compared = []  # the plans that were timed to choose a number type
        self.is_wrong = lambda plan: False
        self.spread = 0.001
        self.trial_seconds = 5.0
        self.now = 0.0
        self.timed = []
        self.retimed = 0

    def has(self, extension):
        return False

    def plug_in(self, patch, folder):
        patch.setenv(store.FOLDER_VARIABLE, str(folder / "tuning"))
        patch.setattr(shipped, "FOLDER", folder / "cards")
        shipped.FOLDER.mkdir(exist_ok=True)
        patch.setattr(devices, "choose_device", lambda number: self)
        patch.setattr(engine_factory, "self_test", self._check)
        patch.setattr(
            engine_factory,
            "GpuEngine",
            lambda device, plan, profile: SimpleNamespace(plan=plan, passes=SimpleNamespace()),
        )
        patch.setattr(tuner, "iteration_time_of", lambda space, plan: self.iteration_time(plan))
        patch.setattr(tuner, "timing_of", self._time)
        patch.setattr(number_type, "timing_of", self._compare)
        patch.setattr(number_type, "fp64_cost", lambda device: self.fp64_cost)
        patch.setattr(tuner, "clock", lambda: self.now)
        return self

    def _check(self, device, plan, on_stall=None):
        if self.is_wrong(plan):
            raise DeviceError("wrong answer")

    def _compare(self, space, plan, runs, stop):
        self.compared.append(plan)
        return Timing(self.iteration_time(plan), self.spread)

    def _time(self, space, plan, runs, stop):
        stop.raise_if_requested()
        is_built = not self.timed or plan in self.timed
        self.now += min(1.0, self.trial_seconds) if is_built else self.trial_seconds
        self.retimed += plan in self.timed
        if plan not in self.timed:
            self.timed.append(plan)
        self._check(self, plan)
        return Timing(self.iteration_time(plan), self.spread)
