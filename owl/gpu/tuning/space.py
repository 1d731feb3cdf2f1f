"""The plans that are open to an exponent: what the device can hold, within what the user has fixed."""

from dataclasses import dataclass, field, replace

from owl.gpu.fft.shapes import MAX_MERGED_HEIGHT, Shape
from owl.gpu.fft.variant import Plan, Variant
from owl.gpu.opencl.build import has_cache_control, has_local_memory, has_ptx, is_nvidia
from owl.gpu.opencl.devices import Device
from owl.gpu.tuning.use import KNOBS, KernelOptions, Need, Option, spell_forms

_OFFERS = {Need.NVIDIA: is_nvidia, Need.ASSEMBLY: has_ptx, Need.CACHE_CONTROL: has_cache_control}


@dataclass(frozen=True)
class Space:
    device: Device
    exponent: int
    shape: Shape  # the usual one, or that of -fft
    shape_is_given: bool = False
    given: KernelOptions = field(default_factory=dict)  # by -use and -carry

    @property
    def defaults(self) -> KernelOptions:
        return {knob.field: knob.candidates(self.device.is_gpu)[0] for knob in KNOBS}

    def allows(self, shape: Shape) -> bool:
        if shape == self.shape or self.shape_is_given:
            return shape == self.shape
        if self.given.get("merged_middle") and self.shape.height <= MAX_MERGED_HEIGHT < shape.height:
            return False
        is_like = shape.ntt == self.shape.ntt and shape.words >= self.shape.words
        return is_like and shape.min_exponent <= self.exponent <= shape.max_exponent

    def plan(self, forms: KernelOptions, shape: Shape | None = None) -> Plan:
        """With the given forms, and as many of these as the device can hold beside them. The rest are portable."""
        plan = Plan(self.exponent, shape or self.shape, Variant(**{**forms, **self.given}))
        free = [knob for knob in KNOBS if knob.field not in self.given]
        for knob in free:
            if self._lacks(knob, plan.variant):
                plan = _without(knob, plan)
        for knob in reversed(free):
            plainer = _without(knob, plan)
            if plainer.local_bytes < plan.local_bytes and not has_local_memory(self.device, plan.local_bytes):
                plan = plainer
        return plan

    def obstacle(self, plan: Plan) -> str | None:
        """Why the device cannot run the plan, if it cannot."""
        for knob in KNOBS:
            if knob.needs and self._lacks(knob, plan.variant):
                reason = "NO_ASM forbids" if _OFFERS[knob.needs](self.device) else f"{self.device.name} lacks"
                return f"{knob.spell(plan.variant)} needs {knob.needs.value}, which {reason}"
        if (threads := max(plan.width_threads, plan.height_threads)) > (most := self.device.handle.max_work_group_size):
            return f"FFT {plan.shape} needs {threads} work-items, and {self.device.name} allows {most}"
        if not has_local_memory(self.device, plan.local_bytes):
            forms = vars(plan.variant)
            hungry = {k.field: forms[k.field] for k in KNOBS if _without(k, plan).local_bytes < plan.local_bytes}
            return (
                f"FFT {plan.shape}{' with ' if hungry else ''}{spell_forms(hungry)} needs {plan.local_bytes} bytes of "
                f"local memory, and {self.device.name} has {self.device.handle.local_mem_size}"
            )
        return None

    def _lacks(self, knob: Option, variant: Variant) -> bool:
        if knob.needs is None or getattr(variant, knob.field) == knob.portable:
            return False
        return not (_OFFERS[knob.needs](self.device) and (variant.ptx or knob.needs is Need.NVIDIA))


def _without(knob: Option, plan: Plan) -> Plan:
    return replace(plan, variant=replace(plan.variant, **{knob.field: knob.portable}))
