"""Makes the engine for an exponent: picks a shape, then the fastest kernels that the device builds and gets right."""

import logging
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from owl.engine import ROUNDOFF_LIMIT
from owl.errors import DeviceError, DeviceHangError
from owl.gpu.devices import Device
from owl.gpu.engine import GpuEngine, driver_errors
from owl.gpu.selftest import gives_known_answer
from owl.gpu.shapes import MAX_MERGED_HEIGHT, FftChoice, choose_shape
from owl.gpu.space import Space
from owl.gpu.trial import using
from owl.gpu.tuning.tuner import Tuner, recall
from owl.gpu.use import CARRY, Use, spell_forms, spell_use
from owl.gpu.variant import Plan, Variant
from owl.stop import Stop

log = logging.getLogger(__name__)


class TooSmallError(DeviceError):
    """The transform's round-off is too high for the exponent."""


@dataclass(frozen=True)
class GpuSource:
    device: Device
    fft: FftChoice | None = None
    carry: Literal["long", "short"] | None = None
    use: Use = field(default_factory=Use)
    profile: bool = False  # whether engines log their kernels' times
    stop: Stop = field(default_factory=Stop)
    squarings_ahead: Callable[[int], int] = field(default=lambda exponent: 0)  # they pay for tuning

    @driver_errors()
    def __call__(self, exponent: int, above: int = 0) -> GpuEngine:
        began = time.monotonic()
        tuner = self.tuner(exponent, above)
        given = tuner.space.given
        # A task that moves up is in trouble, and has had its share of tuning.
        if not above and tuner.is_wanted and given.items() <= vars(tuner.best.variant).items():
            tuner.before_task(self.squarings_ahead(exponent), check_seconds=time.monotonic() - began)
        plan = tuner.best
        shape = plan.shape
        log.info(
            "%d FFT: %s %s (%.2f bits a word), %s", exponent, shape.size, shape, exponent / shape.words, plan.variant
        )
        if given.get("merged_middle") and shape.height > MAX_MERGED_HEIGHT:
            log.info("%d MERGED_MIDDLE does not apply: no height above %d is merged", exponent, MAX_MERGED_HEIGHT)
        defines = " ".join(f"-D{name}={value}" for name, value in plan.defines.items())
        log.info("%d -use %s%s", exponent, spell_use(plan.variant), f" builds as {defines}" if given else "")
        return GpuEngine(self.device, plan, self.profile)

    @driver_errors()
    def tuner(self, exponent: int, above: int = 0) -> Tuner:
        """It starts from the first plan that passes its check."""
        space = self.space(exponent, above)
        forced = self.fft and self.fft.shape
        if forced and forced != space.shape and not above:
            log.info("%d is too large for -fft %s; moving up to %s", exponent, forced.size, space.shape.size)
        plans = self.plans(space)
        try:
            plan = self._first_to_pass(space, plans)
        except TooSmallError as error:
            log.info("%d is too large for -fft %s: %s; moving up a size", exponent, space.shape.size, error)
            return self.tuner(exponent, above=space.shape.words)
        return Tuner(space, plan, recall(space).effort if plan == plans[0] else 0.0, self.stop)

    def space(self, exponent: int, above: int = 0) -> Space:
        shape = choose_shape(exponent, self.fft or FftChoice(), above)
        is_given = not above and self.fft not in (None, FftChoice())
        space = Space(self.device, exponent, shape, is_given, self.use.forms(self.carry))
        # gpuowl's users pass T2_SHUFFLE on any card, so where it alone is too much, that is said but not fatal.
        halved = replace(space, given={**space.given, "t2_shuffle": False})
        if (reason := space.obstacle(space.plan({}))) and not halved.obstacle(halved.plan({})):
            log.info("%d %s; going on with T2_SHUFFLE=0", exponent, reason)
            return halved
        return space

    def plans(self, space: Space) -> list[Plan]:
        """The best known, then ever plainer ones, down to the portable path. Only that may lack a given form."""
        usual, known = space.plan(space.defaults), recall(space)
        shape = known.shape if known.shape and space.allows(known.shape) else None
        best = space.plan({**space.defaults, **known.forms}, shape)
        plain = space.plan({CARRY.field: usual.variant.fused_carry})
        held = [plan for plan in (best, usual, plain) if space.obstacle(plan) is None]
        if not held:
            raise DeviceError(space.obstacle(usual))
        return list(dict.fromkeys([*held, Plan(space.exponent, space.shape, Variant())]))

    def _first_to_pass(self, space: Space, plans: list[Plan]) -> Plan:
        failure = None
        for plan in plans:
            if failure:
                lost = {name: value for name, value in space.given.items() if getattr(plan.variant, name) != value}
                without = f", without the {spell_forms(lost)} that you asked for" if lost else ""
                log.info("%d %s; trying plainer kernels%s", plan.exponent, failure, without)
            try:
                check(self.device, plan)
                return plan
            except (DeviceHangError, TooSmallError):
                raise
            except DeviceError as error:
                failure = str(error)  # not the error, whose traceback would hold on to the failed engine's memory
        full = re.search("ALLOCATION_FAILURE|INVALID_BUFFER_SIZE|OUT_OF_HOST_MEMORY", str(failure))
        cure = "free some of its memory" if full else "update its OpenCL driver"
        raise DeviceError(f"{self.device.name}: {failure}; {cure}, or pick another with -device")


def check(device: Device, plan: Plan) -> None:
    """Builds the plan's kernels and raises unless they give a known answer."""
    with using(GpuEngine(device, plan)) as engine:
        right, roundoff = gives_known_answer(engine), engine.roundoff()
    if roundoff >= ROUNDOFF_LIMIT and plan.exponent > plan.shape.max_exponent:
        raise TooSmallError(f"round-off reaches {roundoff:.2f}")
    if not right or roundoff >= ROUNDOFF_LIMIT:
        raise DeviceError(f"the kernels ({plan.variant}) failed their self-test")
