"""Makes the engine for an exponent: picks a shape, then the fastest kernels that the device builds and gets right."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from threading import Event
from typing import Literal

from owl.arithmetic.engine import ROUNDOFF_LIMIT, Feature
from owl.errors import DeviceError, OutOfMemoryError, OwlError
from owl.gpu.backend.bank_factory import GpuBankFactory
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.selftest import gives_known_answer
from owl.gpu.fft.shapes import MAX_MERGED_HEIGHT, FftChoice, Shape, choose_shape
from owl.gpu.fft.variant import Plan, Variant
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.stream import driver_errors
from owl.gpu.tuning.number_type import prefers_ntt
from owl.gpu.tuning.space import Space
from owl.gpu.tuning.tuner import Tuner, recall
from owl.gpu.tuning.use import CARRY, Use, spell_forms, spell_use
from owl.stop import Stop

log = logging.getLogger(__name__)


class TooSmallError(DeviceError):
    """The transform's round-off is too high for the exponent."""


@dataclass(frozen=True)
class GpuFactory:
    device: Device
    fft: FftChoice | None = None
    carry: Literal["long", "short"] | None = None
    use: Use = field(default_factory=Use)
    profile: bool = False  # whether engines log their kernels' times
    stop: Stop = field(default_factory=Stop)
    squarings_ahead: Callable[[int], int] = field(default=lambda exponent: 0)  # they pay for tuning
    _choices: dict[tuple[int, int], FftChoice] = field(default_factory=dict, init=False)  # that of the last task
    _stalled: Event = field(default_factory=Event, init=False)  # the short carry has, in an engine or a pool

    @driver_errors()
    def __call__(self, exponent: int, above: int = 0, features: Feature = Feature.NONE) -> GpuEngine:
        choice, began = self._choice(exponent), time.monotonic()
        try:
            tuner = self.tuner(exponent, above)
        except DeviceError as error:
            first = self.by_type()[0]._choice(exponent)
            if first == choice:
                raise
            log.info("%d goes on in FP64, as the integer transform failed: %s", exponent, error)
            self._choices[self._task(exponent)] = first
            tuner = self.tuner(exponent, above)
        given = tuner.space.given
        # A task that moves up is in trouble, and has had its share of tuning.
        if not above and tuner.is_wanted and given.items() <= vars(tuner.best.variant).items():
            tuner.before_task(self.squarings_ahead(exponent), check_seconds=time.monotonic() - began)
        plan = tuner.best
        shape = plan.shape
        about = f"{shape.number_type}, {exponent / shape.words:.2f} bits a word"
        log.info("%d FFT: %s %s (%s), %s", exponent, shape.size, shape, about, plan.variant)
        if given.get("merged_middle") and shape.height > MAX_MERGED_HEIGHT:
            log.info("%d MERGED_MIDDLE does not apply: no height above %d is merged", exponent, MAX_MERGED_HEIGHT)
        defines = " ".join(f"-D{name}={value}" for name, value in plan.defines.items())
        log.info("%d -use %s%s", exponent, spell_use(plan.variant), f" builds as {defines}" if given else "")
        if features and plan.variant.fused_carry:
            try:
                check(self.device, plan := replace(plan, features=features))
            except DeviceError as error:
                log.info("%d %s; going on with the long carry", exponent, error)
                plan = replace(plan, variant=replace(plan.variant, fused_carry=False))
        engine = GpuEngine(self.device, plan, self.profile)
        engine.passes.on_stall = self._stalled.set
        return engine

    @cached_property
    def banks(self) -> GpuBankFactory:
        @lru_cache(maxsize=16)  # a planner asks hundreds of times
        def plans(exponent: int, shape: Shape, has_stalled: bool) -> list[Plan]:
            return self.plans(self._space(exponent, shape, is_given=bool(self.fft and self.fft.shape == shape)))

        return GpuBankFactory(
            self.device,
            usual_shape=lambda p: choose_shape(p, self._choice(p)),
            plans=lambda p, shape: plans(p, shape, self._stalled.is_set()),
            profile=self.profile,
            on_stall=self._stalled.set,
        )

    @driver_errors()
    def tuner(self, exponent: int, above: int = 0) -> Tuner:
        """It starts from the first plan that passes its check."""
        space = self.space(exponent, above)
        forced = self.fft and self.fft.shape
        if forced and forced != space.shape and not above:
            misfit, way = ("large", "up") if forced.words < space.shape.words else ("small", "down")
            log.info("%d is too %s for -fft %s; moving %s to %s", exponent, misfit, forced.size, way, space.shape.size)
        plans = self.plans(space)
        try:
            plan = self._first_to_pass(space, plans)
        except TooSmallError as error:
            log.info("%d is too large for -fft %s: %s; moving up a size", exponent, space.shape.size, error)
            return self.tuner(exponent, above=space.shape.words)
        return Tuner(space, plan, recall(space).effort if plan == plans[0] else 0.0, self.stop)

    def space(self, exponent: int, above: int = 0) -> Space:
        choice = self._choice(exponent)
        return self._space(exponent, choose_shape(exponent, choice, above), is_given=not above and choice.fixes_size)

    def by_type(self) -> list["GpuFactory"]:
        """A source for each number type that the device and -fft leave open. A size with no type is one of FP64."""
        fft, has_fp64 = self.fft or FftChoice(), self.device.has_fp64
        ntt = fft.shape.ntt if fft.shape else fft.ntt
        if ntt is False and not has_fp64:
            raise OwlError(
                f"{self.device.name} has no FP64: leave -fft out, or name the integer type, as in -fft ntt:4M"
            )
        types = [ntt] if ntt is not None else [True] if not has_fp64 else [False] if fft.steps else [False, True]
        return [replace(self, fft=replace(fft, ntt=each)) for each in types]

    @driver_errors()
    def choose_type(self, exponent: int, squarings: float) -> None:
        """As for so many squarings. It holds until the next task, so a task's engines and pools have one type."""
        sources = self.by_type()
        ntt = False  # the first; a CPU has fast FP64
        if len(sources) > 1 and self.device.is_gpu:
            given = self.use.forms(self.carry)
            ntt = prefers_ntt(self.device, exponent, squarings, given, lambda ntt: sources[ntt].tuner(exponent))
        self._choices.clear()
        self._choices[self._task(exponent)] = sources[ntt].fft or FftChoice()

    def _choice(self, exponent: int) -> FftChoice:
        if (task := self._task(exponent)) not in self._choices:
            self.choose_type(*task)
        return self._choices[task]

    def _task(self, exponent: int) -> tuple[int, int]:
        return exponent, self.squarings_ahead(exponent)

    def _space(self, exponent: int, shape: Shape, is_given: bool) -> Space:
        given = self.use.forms("long" if self._stalled.is_set() else self.carry)
        space = Space(self.device, exponent, shape, is_given, given)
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
        failure, is_full = None, False
        for plan in plans:
            if failure:
                lost = {name: value for name, value in space.given.items() if getattr(plan.variant, name) != value}
                without = f", without the {spell_forms(lost)} that you asked for" if lost else ""
                log.info("%d %s; trying plainer kernels%s", plan.exponent, failure, without)
            try:
                check(self.device, plan)
                return plan
            except TooSmallError:
                raise
            except DeviceError as error:
                # Not the error itself, whose traceback would hold on to the failed engine.
                failure, is_full = str(error), isinstance(error, OutOfMemoryError)
        if is_full:
            raise OutOfMemoryError(f"{self.device.name}: {failure}; free some of its memory, or pick another device")
        raise DeviceError(f"{self.device.name}: {failure}; update its OpenCL driver, or pick another with -device")


def check(device: Device, plan: Plan) -> None:
    """Builds the plan's kernels and raises unless they give a known answer."""
    with closing(GpuEngine(device, plan)) as engine:
        right, roundoff = gives_known_answer(engine, features=plan.features), engine.health().roundoff
    if roundoff >= ROUNDOFF_LIMIT and plan.exponent > plan.shape.max_exponent:
        raise TooSmallError(f"round-off reaches {roundoff:.2f}")
    if not right or roundoff >= ROUNDOFF_LIMIT:
        raise DeviceError(f"the kernels ({plan.variant}) failed their self-test")
