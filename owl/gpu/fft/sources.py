"""Which files of kernels/ make up each program of a number type, and the building of those programs."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

import pyopencl as cl

from owl.arithmetic.engine import Feature
from owl.gpu.fft.channels import BUTTERFLIES, Channel
from owl.gpu.fft.joined import MOST_SQUARINGS
from owl.gpu.fft.number_types import NumberType
from owl.gpu.fft.plan import Defines, Plan
from owl.gpu.opencl.build import Source, build_ahead, build_files, has_sm_70, unit_local_bytes
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.program import File, Macro, Template

Files = tuple[File, ...]

# The loads after which a group stops waiting for its carries. A GPU takes about 0.2 s over them, well under the 2 s
# after which Windows resets it. On a CPU a load is quicker, and the other group's thread may have lost its core.
GPU_MAX_LOADS, CPU_MAX_LOADS = 2**20, 2**32 - 2**16

_COMMON = "common/base", "common/layers", "common/integers"
_LINES = "height/spectra", "height/lines"
_BUTTERFLIES = tuple(f"fft{n}" for n in BUTTERFLIES)


def build(device: Device, files: Files, defines: Mapping[str, int]) -> cl.Program:
    return build_files(device, *_for_device(device, Source(files, defines)))


def prepare(device: Device, programs: Iterable[Source]) -> None:
    """Start to build the programs in the background."""
    build_ahead(device, (_for_device(device, program) for program in programs))


def prepare_plans(device: Device, plans: Iterable[Plan]) -> None:
    """Start to build the plans' passes in the background."""
    prepare(device, (program for plan in plans for program in programs_of(plan)))


def programs_of(plan: Plan) -> Iterator[Source]:
    """Yield the programs of the plan's passes, in the order in which they are needed."""
    yield width_program(plan)
    yield height_program(plan)
    if plan.joined:
        yield joined_program(plan)
    elif plan.variant.fused_carry and Feature.TRIPLING in plan.features:
        yield width_program(plan, tripling=True)


def width_program(plan: Plan, tripling: bool = False) -> Source:
    return Source(width_files(plan.shape.type, long_carry=not tripling), plan.width_defines | {"TRIPLING": tripling})


def height_program(plan: Plan) -> Source:
    return Source(height_files(plan.shape.type), plan.height_defines)


def joined_program(plan: Plan) -> Source:
    return Source(joined_files(plan.shape.type), plan.joined_defines | {"MOST_SQUARINGS": MOST_SQUARINGS})


def _for_device(device: Device, program: Source) -> Source:
    defines = {**device_defines(device.is_gpu, has_sm_70(device), device.handle.max_compute_units), **program.defines}
    if defines.get("JOINED"):
        defines |= {"UNIT_LOCAL_BYTES": unit_local_bytes(device)}
    return Source(program.files, defines)


def device_defines(is_gpu: bool, sm_70: bool, compute_units: int = 1) -> Defines:
    loads = GPU_MAX_LOADS if is_gpu else CPU_MAX_LOADS
    return {"MAX_LOADS": loads, "ON_CPU": not is_gpu, "SM_70": sm_70, "COMPUTE_UNITS": compute_units}


def width_files(number_type: NumberType, long_carry: bool = True) -> Files:
    channels = _in_each_channel(number_type, (), ("width/strip",))
    return *channels, *_width_pass(number_type), *(["width/long_carry"] if long_carry else [])


def height_files(number_type: NumberType) -> Files:
    return *_in_each_channel(number_type, _LINES, ("height/middle", "height/line")), "height/height", "height/kernels"


def joined_files(number_type: NumberType) -> Files:
    channels = _in_each_channel(number_type, _LINES, ("width/strip", "height/line"))
    return *channels, *_width_pass(number_type), "height/height", "joined/squarings"


def _width_pass(number_type: NumberType) -> Files:
    carry = f"types/{number_type.header}", *(["types/integer_carry"] if number_type.is_modular else [])
    return (
        *("width/channels", "width/weights", "width/parity", "width/checksum"),
        *(*carry, "width/register", "width/width", "width/short_carry"),
    )


def convolution_files(number_type: NumberType, channel: Channel) -> Files:
    offset = Macro("CHANNEL_OFFSET", _offsets(number_type)[number_type.channels.index(channel)])
    macros = Macro("MODULAR", int(channel.is_modular)), Macro("POINT_BYTES", number_type.point_bytes), offset
    return *macros, *_COMMON, "height/spectra", channel_files(channel, ("height/convolve",))


def channel_files(channel: Channel, users: tuple[str, ...]) -> Template:
    """Return the channel's arithmetic, followed by the files that use it, all with its name as their suffix."""
    files = [*(f"channels/{file}" for file in channel.files), "common/access", "common/exchange", *users]
    return Template(channel.name, (Macro("CHANNEL_BYTES", channel.point_bytes), *files), _BUTTERFLIES)


def _in_each_channel(number_type: NumberType, before: Files, users: tuple[str, ...]) -> Files:
    channels = number_type.channels
    calls = [f"DO({channel.name}, {i}, {_offsets(number_type)[i]})" for i, channel in enumerate(channels)]
    macros: dict[str, str | int] = {
        "CHANNELS(DO)": " ".join(calls),
        "CHANNELS_REVERSED(DO)": " ".join(reversed(calls)),
        "CHANNEL_COUNT": len(channels),
        "POINT_BYTES": number_type.point_bytes,
        "WEIGHTS_BYTES": number_type.weights_bytes,
        "MODULAR": int(number_type.is_modular),
    }
    arithmetic = (channel_files(channel, users) for channel in channels)
    return (
        *(Macro(*macro) for macro in macros.items()),
        *_COMMON,
        "common/layout",
        "common/segments",
        *before,
        *arithmetic,
        "common/prefetch",
        "common/parity",
    )


def _offsets(number_type: NumberType) -> list[int]:
    """Return, for each channel, the bytes of a point in the channels before it."""
    return [0, *accumulate(channel.point_bytes for channel in number_type.channels)]
