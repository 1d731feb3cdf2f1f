"""The programs that a plan's engine or spectrum bank is made of."""

from collections.abc import Iterable, Iterator

from owl.arithmetic.engine import Feature
from owl.gpu.fft import sources
from owl.gpu.fft.plan import Defines, Plan
from owl.gpu.opencl.build import Source, build_ahead, has_sm_70
from owl.gpu.opencl.devices import Device


def prepare(device: Device, plans: Iterable[Plan]) -> None:
    """Start to build the plans' passes in the background."""
    build_ahead(device, (program for plan in plans for program in of_passes(device, plan)))


def of_passes(device: Device, plan: Plan) -> Iterator[Source]:
    """Yield the programs of the plan's passes, in the order in which they are needed."""
    yield width(device, plan)
    yield height(device, plan)
    if plan.variant.fused_carry and Feature.TRIPLING in plan.features:
        yield width(device, plan, tripling=True)


def width(device: Device, plan: Plan, tripling: bool = False) -> Source:
    return for_device(device, sources.width_files(plan.shape.type), plan.width_defines | {"TRIPLING": tripling})


def height(device: Device, plan: Plan) -> Source:
    return for_device(device, sources.height_files(plan.shape.type), plan.height_defines)


def for_device(device: Device, files: sources.Files, defines: Defines) -> Source:
    return Source(files, defines | sources.device_defines(device.is_gpu, has_sm_70(device)))
