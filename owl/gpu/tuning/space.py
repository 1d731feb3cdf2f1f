"""The plans that are allowed for an exponent: those that the device can run, within what the user has fixed."""

from dataclasses import dataclass, field, replace
from typing import Any

from owl.arithmetic.engine import Feature
from owl.gpu.fft.channels import M61
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.shapes import MAX_MERGED_HEIGHT, Shape
from owl.gpu.fft.variant import EIGHT_POINTS, NEITHER, TALL, PerPass, Variant
from owl.gpu.opencl.build import has_cache_control, has_local_memory, has_ptx, has_sm_70, has_sm_80, is_nvidia
from owl.gpu.opencl.devices import Device
from owl.gpu.tuning import geforce, radeon
from owl.gpu.tuning.use import OPTIONS, KernelOptions, Need, Option, spell_options

_OFFERS = {
    Need.NVIDIA: is_nvidia,
    Need.ASSEMBLY: has_ptx,
    Need.SM_70: has_sm_70,
    Need.SM_80: has_sm_80,
    Need.CACHE_CONTROL: has_cache_control,
}
_MOST_THREADS = 288  # with 8 points; two larger groups have too few registers
_UNIT_WORDS = 4096  # with no more words than this for each compute unit, launches take longer than kernels


@dataclass(frozen=True)
class Space:
    device: Device
    exponent: int
    shape: Shape  # the usual one, or that of -fft
    shape_is_given: bool = False
    given: KernelOptions = field(default_factory=dict)  # by -use and -carry
    features: Feature = Feature.NONE
    least_words: int = 0  # for a task that has moved up a size, or needs room for sums

    @property
    def defaults(self) -> KernelOptions:
        """The options that owl starts from. On a GPU a few depend on the shape, its number type or the card."""
        options = {option.field: option.candidates(self.device.is_gpu)[0] for option in OPTIONS}
        is_small = self.device.is_gpu and self.shape.words <= _UNIT_WORDS * self.device.handle.max_compute_units
        if is_small or (self.device.is_gpu and self.shape.type.points_per_thread == 8):
            plan = Plan(self.exponent, self.shape, Variant(points_per_thread=EIGHT_POINTS))
            threads = plan.width_layers.threads, plan.height_layers.threads
            options["points_per_thread"] = PerPass(*(8 if each <= _MOST_THREADS else 16 for each in threads))
        if self.device.is_gpu and self.shape.columns == 1 and self.shape.type.is_modular:
            options |= {"layout_in": TALL, "layout_out": TALL}  # or a strip would read only 32 bytes in a row
        options["join_passes"] = is_small and M61 not in self.shape.type.channels  # joining slows M61 down
        if radeon.is_radeon(self.device):
            return {**options, **radeon.starting_options(self.plan(options))}
        return {**options, **geforce.starting_options(self.device, Plan(self.exponent, self.shape, Variant(**options)))}

    @property
    def in_starting_shape(self) -> "Space":
        """The same, but in the shape that owl starts from on this card, which its defaults then suit."""
        shape = geforce.starting_shape(self.device, self.shape)
        return replace(self, shape=shape) if self.allows(shape) else self

    def allows(self, shape: Shape) -> bool:
        if shape == self.shape or self.shape_is_given:
            return shape == self.shape
        if self.given.get("merged_middle") and self.shape.height <= MAX_MERGED_HEIGHT < shape.height:
            return False
        return shape.type == self.shape.type and shape.words >= self.least_words and shape.holds(self.exponent)

    def plan(self, options: KernelOptions, shape: Shape | None = None) -> Plan:
        """Return the plan with the given options, and as many of these as the device can run. The rest are portable."""
        plan = Plan(self.exponent, shape or self.shape, Variant(**{**options, **self.given}), features=self.features)
        for option in OPTIONS:
            if _lacks(self.device, option, vars(plan.variant)):
                plan = self._changed(plan, option.field, option.portable)
        layers, most = (plan.width_layers, plan.height_layers), self.device.handle.max_work_group_size
        points = PerPass(*(each.points_per_thread if each.threads <= most else 16 for each in layers))
        plan = self._changed(plan, "points_per_thread", points)
        if not has_local_memory(self.device, plan.local_bytes):
            plan = self._changed(plan, "t2_shuffle", NEITHER)
        needs = zip(plan.variant.pad, (plan.width_local_bytes, plan.height_local_bytes), strict=True)
        return self._changed(
            plan, "pad", PerPass(*(pad and has_local_memory(self.device, size) for pad, size in needs))
        )

    def obstacle(self, plan: Plan) -> str | None:
        """Return why the device cannot run the plan, or None if it can."""
        if reason := refused_option(self.device, vars(plan.variant)):
            return reason
        if plan.threads > (most := self.device.handle.max_work_group_size):
            return f"FFT {plan.shape} needs {plan.threads} work-items, and {self.device.name} allows {most}"
        if not has_local_memory(self.device, plan.local_bytes):
            costly = {
                option.field: getattr(plan.variant, option.field)
                for option in OPTIONS
                if _with(plan, option.field, option.portable).local_bytes < plan.local_bytes
            }
            return (
                f"FFT {plan.shape}{' with ' if costly else ''}{spell_options(costly)} needs {plan.local_bytes} bytes "
                f"of local memory, and {self.device.name} has {self.device.handle.local_mem_size}"
            )
        return None

    def _changed(self, plan: Plan, name: str, value: object) -> Plan:
        """Return the plan with another value in a field of its variant, unless the user has fixed that field."""
        return plan if name in self.given else _with(plan, name, value)


def refused_option(device: Device, options: KernelOptions) -> str | None:
    """Return why the device cannot take one of the options in any shape, or None if it can take them all."""
    for option in OPTIONS:
        if option.needs and _lacks(device, option, options):
            reason = "NO_ASM forbids" if _OFFERS[option.needs](device) else f"{device.name} lacks"
            return f"{option.spell(Variant(**options))} needs {option.needs.value}, which {reason}"
    return None


def _lacks(device: Device, option: Option, options: KernelOptions) -> bool:
    if option.needs is None or options.get(option.field, option.portable) == option.portable:
        return False
    return not (_OFFERS[option.needs](device) and (options.get("ptx", True) or option.needs is Need.NVIDIA))


def _with(plan: Plan, name: str, value: Any) -> Plan:
    return replace(plan, variant=replace(plan.variant, **{name: value}))
