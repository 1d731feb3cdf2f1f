"""Makes the engine for an exponent: picks a number type and a shape, then the fastest kernels that the device builds
and gets right."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import islice
from threading import Event
from typing import Literal

from owl.arithmetic.engine import ROUNDOFF_LIMIT, Feature
from owl.errors import DeviceError, OutOfMemoryError, OwlError, UnsuitedDeviceError
from owl.gpu.backend.bank_factory import GpuBankFactory
from owl.gpu.fft import sources
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.fft_flag import FftChoice, choose_shape
from owl.gpu.fft.number_types import FP64, M31_M61, NUMBER_TYPES, NumberType
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.selftest import gives_known_answer
from owl.gpu.fft.shapes import MAX_MERGED_HEIGHT, Shape
from owl.gpu.fft.variant import NEITHER, Variant
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.stream import driver_errors
from owl.gpu.tuning.estimate import fastest_shape
from owl.gpu.tuning.number_type import rank_types
from owl.gpu.tuning.space import Space, refused_option
from owl.gpu.tuning.tuner import Tuner, known_choice
from owl.gpu.tuning.use import CARRY, Use, spell_options, spell_use
from owl.stop import Stop
from owl.throttle import working_clock

# The types that stand in for one whose kernels fail: one is all floating point, and the other has none.
_PLAIN_TYPES = FP64, M31_M61

log = logging.getLogger(__name__)


class TooSmallError(DeviceError):
    """The transform's round-off is too high for the exponent."""


@dataclass(frozen=True)
class GpuEngineFactory:
    device: Device
    fft: FftChoice | None = None
    carry: Literal["long", "short"] | None = None
    use: Use = field(default_factory=Use)
    profile: bool = False  # whether engines log their kernels' times
    stop: Stop = field(default_factory=Stop)
    squarings_ahead: Callable[[int], int] = field(default=lambda exponent: 0)  # sets the time for tuning
    # The last task's number type, followed by those that may stand in for it.
    _types: dict[tuple[int, int], list[NumberType]] = field(default_factory=dict, init=False)
    _stalled: Event = field(default_factory=Event, init=False)  # set once the short carry has stalled anywhere

    @driver_errors()
    def __call__(self, exponent: int, above: int = 0, features: Feature = Feature.NONE) -> GpuEngine:
        types = self._types_of_task(exponent)
        while True:
            began = working_clock()
            try:
                tuner = self.tuner(exponent, above, features)
                break
            except DeviceError as error:
                if len(types) == 1:
                    raise
                log.info("%d goes on in %s, as %s failed: %s", exponent, types[1].label, types.pop(0).label, error)
        given = tuner.space.given
        # A task that moves up a size is not tuned again.
        if not above and tuner.is_wanted and given.items() <= vars(tuner.best.variant).items():
            tuner.tune_before_task(self.squarings_ahead(exponent), check_seconds=working_clock() - began)
        _log_plan(tuner.best, tuner.space)
        engine = GpuEngine(self.device, tuner.best, self.profile)
        engine.passes.on_stall = self._stalled.set
        return engine

    @cached_property
    def banks(self) -> GpuBankFactory:
        @lru_cache(maxsize=16)  # a planner asks hundreds of times; `has_stalled` is only a part of the key
        def plans(exponent: int, shape: Shape, has_stalled: bool) -> list[Plan]:
            space = self._space(exponent, shape, is_given=bool(self.fft and self.fft.shape == shape))
            return self.plans(replace(space, least_words=shape.words))

        usual_shape = lru_cache(maxsize=4)(self._shape)
        return GpuBankFactory(
            self.device,
            usual_shape=lambda p: usual_shape(p, self._types_of_task(p)[0]),
            number_types=self.allowed_types if self.device.is_gpu else (),
            plans=lambda p, shape: plans(p, shape, self._stalled.is_set()),
            profile=self.profile,
            on_stall=self._stalled.set,
        )

    @property
    def has_stalled(self) -> bool:
        return self._stalled.is_set()

    def avoid_short_carry(self) -> None:
        """Take the long carry from now on, as after a stall."""
        self._stalled.set()

    @property
    def allowed_types(self) -> list[NumberType]:
        """The number types that the device and -fft allow. A size with no type is one of FP64, and so is a step
        up in size, unless the device has no FP64."""
        fft = self.fft or FftChoice()
        asked = (fft.shape.type,) if fft.shape else fft.types or (_PLAIN_TYPES if fft.steps else NUMBER_TYPES)
        if not (types := [each for each in asked if self.device.has_fp64 or not each.needs_fp64]):
            raise OwlError(
                f"{self.device.name} has no FP64: leave -fft out, or name a type without it, as in -fft ntt:4M"
            )
        return types[:1] if fft.steps else types

    @driver_errors()
    def choose_type(self, exponent: int, squarings: float) -> None:
        """Choose the number type for a task of this many squarings. It holds until the next task, so that all of a
        task's engines have one type."""
        if reason := refused_option(self.device, self.use.options(self.carry)):  # then no number type would do
            raise UnsuitedDeviceError(reason)
        types = self._ranked_types(exponent, squarings)
        self._types.clear()
        self._types[exponent, self.squarings_ahead(exponent)] = types

    @property
    def has_chosen_type(self) -> bool:
        return bool(self._types)

    def prepare(self, exponent: int, features: Feature = Feature.NONE, number_type: NumberType | None = None) -> None:
        """Start to build the best known kernels in the background, by default in the type that a short task takes.
        Whatever is wrong with them is left for the task to find."""

        def best_plan() -> Iterator[Plan]:
            space = self.space(exponent, number_type=number_type or self._ranked_types(exponent, 0)[0])
            yield self.plans(replace(space, features=features))[0]

        with suppress(OwlError), driver_errors():
            sources.prepare_plans(self.device, best_plan())

    @driver_errors()
    def tuner(
        self, exponent: int, above: int = 0, features: Feature = Feature.NONE, number_type: NumberType | None = None
    ) -> Tuner:
        """Return a tuner that starts from the first plan that passes its self-test."""
        space = replace(self.space(exponent, above, number_type), features=features)
        forced = self.fft and self.fft.shape
        if forced and forced != space.shape and not above:
            misfit, way = ("large", "up") if forced.words < space.shape.words else ("small", "down")
            log.info("%d is too %s for -fft %s; moving %s to %s", exponent, misfit, forced.size, way, space.shape.size)
        plans = self.plans(space)
        try:
            plan = self._first_to_pass(space, plans)
        except TooSmallError as error:
            log.info("%d is too large for -fft %s: %s; moving up a size", exponent, space.shape.size, error)
            return self.tuner(exponent, space.shape.words, features, number_type)
        if self._stalled.is_set():
            space = replace(space, given={**space.given, CARRY.field: False})
        return Tuner(space, plan, known_choice(space).effort if plan == plans[0] else 0.0, self.stop)

    def space(self, exponent: int, above: int = 0, number_type: NumberType | None = None) -> Space:
        """Return the plans that are allowed in a number type, by default the task's."""
        shape = self._shape(exponent, number_type or self._types_of_task(exponent)[0], above)
        space = self._space(exponent, shape, is_given=not above and bool(self.fft and self.fft.fixes_size))
        return replace(space, least_words=above + 1)

    def plans(self, space: Space) -> list[Plan]:
        """Return the best known plan, then ever plainer ones, down to the portable path. Only the portable path may
        drop an option that the user gave."""
        usual, start, known = space.plan(space.defaults), space.in_starting_shape, known_choice(space)
        shape = known.shape if known.shape and space.allows(known.shape) else None
        best = start.plan({**start.defaults, **known.options}, shape)
        plain = space.plan({CARRY.field: usual.variant.fused_carry})
        long_carry = space.plan({**space.defaults, CARRY.field: False})
        runnable = [plan for plan in (best, usual, plain, long_carry) if space.obstacle(plan) is None]
        if not runnable:
            raise UnsuitedDeviceError(space.obstacle(usual))
        return list(dict.fromkeys([*runnable, replace(usual, variant=Variant())]))

    def _ranked_types(self, exponent: int, squarings: float) -> list[NumberType]:
        """Return the best number type for a task of this many squarings, and then those that may stand in for it."""
        types = self.allowed_types
        if self.device.is_gpu and len(types) > 1:  # a CPU has fast FP64, and is not worth a search
            types = rank_types(
                self.device,
                exponent,
                types,
                squarings,
                spell_options(self.use.options(self.carry)),
                start=lambda each: self.tuner(exponent, number_type=each),
                prepare=lambda each: self.prepare(exponent, number_type=each),
            )
        best, *rest = types
        return [best, *(each for each in rest if each in _PLAIN_TYPES)]

    def _types_of_task(self, exponent: int) -> list[NumberType]:
        if (task := (exponent, self.squarings_ahead(exponent))) not in self._types:
            self.choose_type(*task)
        return self._types[task]

    def _shape(self, exponent: int, number_type: NumberType, above: int = 0) -> Shape:
        if self.fft and self.fft.fixes_size and not above:
            return choose_shape(exponent, replace(self.fft, types=(number_type,)))
        return fastest_shape(exponent, number_type, above)

    def _space(self, exponent: int, shape: Shape, is_given: bool) -> Space:
        given = self.use.options("long" if self._stalled.is_set() else self.carry)
        space = Space(self.device, exponent, shape, is_given, given)
        # gpuowl's users pass T2_SHUFFLE on any card, so if only that option does not fit, log it and go on without it.
        halved = replace(space, given={**space.given, "t2_shuffle": NEITHER})
        if (reason := space.obstacle(space.plan({}))) and not halved.obstacle(halved.plan({})):
            log.info("%d %s; going on with T2_SHUFFLE=0", exponent, reason)
            return halved
        return space

    def _first_to_pass(self, space: Space, plans: list[Plan]) -> Plan:
        failure, is_full = None, False
        for plan in plans:
            if plan.variant.fused_carry and self._stalled.is_set():
                continue
            if failure:
                lost = {name: value for name, value in space.given.items() if getattr(plan.variant, name) != value}
                without = f", without the {spell_options(lost)} that you asked for" if lost else ""
                log.info("%d %s; trying plainer kernels%s", plan.exponent, failure, without)
            try:
                self_test(self.device, plan, self._stalled.set)
                return plan
            except TooSmallError:
                raise
            except DeviceError as error:
                # Not the error itself, whose traceback would hold on to the failed engine.
                failure, is_full = str(error), isinstance(error, OutOfMemoryError)
        if is_full:
            raise OutOfMemoryError(f"{self.device.name}: {failure}; free some of its memory, or pick another device")
        raise DeviceError(f"{self.device.name}: {failure}; update its OpenCL driver, or pick another with -device")


def self_test(device: Device, plan: Plan, on_stall: Callable[[], None]) -> None:
    """Build the plan's kernels, and raise DeviceError unless they give a known answer."""
    sources.prepare(device, islice(sources.programs_of(plan), 1, None))  # this process builds the first meanwhile
    with closing(GpuEngine(device, plan)) as engine:
        engine.passes.on_stall = on_stall
        right, health = gives_known_answer(engine, features=plan.features), engine.health()
    if health.roundoff >= ROUNDOFF_LIMIT and plan.exponent > plan.shape.max_exponent:
        raise TooSmallError(f"round-off reaches {health.roundoff:.2f}")
    if not right or not health.is_good:
        raise DeviceError(f"the kernels ({plan.variant}) failed their self-test")


def _log_plan(plan: Plan, space: Space) -> None:
    exponent, shape = plan.exponent, plan.shape
    about = f"{shape.type.label}, {exponent / shape.words:.2f} bits a word"
    brief = {"screen": f"{exponent} FFT: {shape.size} in {shape.type.label}"}
    log.info("%d FFT: %s %s (%s), %s", exponent, shape.size, shape, about, plan.variant, extra=brief)
    if space.given.get("merged_middle", plan.merged) != plan.merged:
        reason = (
            "this size of this type is always merged"
            if plan.merged
            else f"no height above {MAX_MERGED_HEIGHT} is merged"
        )
        log.info("%d MERGED_MIDDLE does not apply: %s", exponent, reason)
    if space.given.get("join_passes") and not plan.joined:
        needs = "the short carry, a merged middle, and one value of POINTS, T2_SHUFFLE and LOCAL_PAD for both passes"
        log.info("%d JOIN_PASSES does not apply: it needs %s", exponent, needs)
    defines = dict.fromkeys([*plan.width_defines.items(), *plan.height_defines.items()])
    flags = " ".join(f"-D{name}={value:d}" for name, value in defines)
    log.debug("%d -use %s%s", exponent, spell_use(plan.variant), f" builds as {flags}" if space.given else "")
