"""The programs that a plan's engine or spectrum bank is made of."""

from collections.abc import Iterator

from owl.arithmetic.engine import Feature
from owl.gpu.fft import sources
from owl.gpu.fft.plan import Defines, Plan
from owl.gpu.opencl.build import Source, has_sm_70
from owl.gpu.opencl.devices import Device


def of_plans(device: Device, *plans: Plan) -> Iterator[Source]:
    """Yield the programs of each plan's passes, in the order in which they are needed."""
    for plan in plans:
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
