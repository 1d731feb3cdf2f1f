"""Compiles a squaring's two kernels for cards that are not here, with the settings that owl would start from on each.
Prints their instructions, registers, spills and occupancy. A card's own driver will differ somewhat.

It needs clang with libclc, ROCm's device libraries, ptxas and readelf. A GTX 10 needs the ptxas of CUDA 12."""

import math
import re
import subprocess
import tempfile
from dataclasses import dataclass, replace
from itertools import groupby, product
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, NamedTuple, cast

import typer

from owl.gpu.fft import sources
from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.number_types import NUMBER_TYPES
from owl.gpu.fft.plan import Plan
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.program import source
from owl.gpu.tuning.estimate import ranked
from owl.gpu.tuning.radeon import AMD_VENDOR_ID
from owl.gpu.tuning.space import Space
from owl.gpu.tuning.use import OPTIONS, Need, parse_use

KB = 2**10
UNITS = 34  # the compute units of a mid-range card
# The local memory that four SIMDs share, and the threads of a wave.
AMD = {"gfx906": (64 * KB, 64), "gfx1030": (128 * KB, 32), "gfx1100": (128 * KB, 32)}
# The local memory of one multiprocessor, how much of it the driver takes for each block, and its threads.
NVIDIA = {"sm_61": (96 * KB, 0, 2048), "sm_75": (64 * KB, 0, 1024)}
NVIDIA |= dict.fromkeys(["sm_86", "sm_89", "sm_120"], (100 * KB, KB, 1536))


class Kernel(NamedTuple):
    instructions: int  # in its code, which has no loop but the wait for carries
    registers: int
    spilled_bytes: int
    occupancy: float  # waves a SIMD on AMD, and blocks a multiprocessor on NVIDIA


@dataclass(frozen=True)
class Tools:
    clang: str
    libclc: Path
    rocm: Path
    ptxas: str

    def for_amd(self, target: str, program: Path, kernel: str, threads: int) -> Kernel:
        text = self._clang(
            program, "-target", "amdgcn-amd-amdhsa", f"-mcpu={target}", f"--rocm-device-lib-path={self.rocm}"
        )
        code = text.read_text().partition(f"\n{kernel}:")[2]
        registers, spilled, most_waves, used_bytes = (
            _number(rf"; {name}: (\d+)", code) for name in ("NumVgprs", "ScratchSize", "Occupancy", "LDSByteSize")
        )
        # The compiler's figure is for the fullest SIMD. This one is the mean of all four, with whole work-groups.
        local_bytes, wave_threads = AMD[target]
        waves = -(-threads // wave_threads)
        groups = min(4 * most_waves // waves, local_bytes // (used_bytes + -used_bytes % 512))
        instructions = len(re.findall(r"^\t[a-z]\w*_", code.partition(".Lfunc_end")[0], re.MULTILINE))
        return Kernel(instructions, registers, spilled, groups * waves / 4)

    def for_nvidia(self, target: str, program: Path, kernel: str, cap: int, threads: int) -> Kernel:
        linking = "-Xclang", "-mlink-builtin-bitcode", "-Xclang", self.libclc
        ptx = self._clang(program, "-target", "nvptx64-nvidia-nvcl", f"-march={target.replace('120', '89')}", *linking)
        binary = program.with_suffix(".cubin")
        said = _run(self.ptxas, "-v", "-arch", target, "-maxrregcount", cap, "-e", kernel, ptx, "-o", binary)
        size = int(re.findall(rf" \.text\.{kernel} +\w+ +\w+ \w+ (\w+)", _run("readelf", "-SW", binary))[0], 16)
        registers, (local_bytes, reserved, most_threads) = _number(r"(\d+) registers", said), NVIDIA[target]
        warps = 4 * (2**14 // (32 * (registers + -registers % 8)))  # each quarter has 16K registers
        blocks = warps // -(-threads // 32), local_bytes // (_number(r"(\d+) bytes smem", said) + reserved)
        instructions = size * 3 // 32 if target == "sm_61" else size // 16
        spilled = _number(r"(\d+) bytes spill stores", said)
        return Kernel(instructions, registers, spilled, min(*blocks, most_threads // threads))

    def _clang(self, program: Path, *flags: object) -> Path:
        _run(self.clang, "-cl-std=CL1.2", "-O3", "-S", "-w", program, "-o", program.with_suffix(".s"), *flags)
        return program.with_suffix(".s")


def _run(*words: object) -> str:
    run = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if run.returncode:
        raise SystemExit(f"{words[0]} failed: {run.stderr[-1000:]}")
    return run.stdout + run.stderr


def _number(pattern: str, text: str) -> int:
    return int(re.findall(pattern, text)[0])


def _alone(kernel: str, files: sources.Files) -> str:
    """Return a program without its other long kernels, which would triple the time."""
    return re.sub(rf"^KERNEL\(\w+\)\s+void (?!{kernel}\().*?^}}", "", source(*files), flags=re.MULTILINE | re.DOTALL)


def starting_plan(
    target: str, exponent: int, fft: str, use: str, units: int = UNITS, shape_is_given: bool = True
) -> Plan:
    """Return what owl would start from in a GeForce's 48 KB, or in the 32 KB that AMD's driver gives on Windows.
    Without `shape_is_given`, a shape in `fft` only names the type and the size."""
    local_bytes, threads = (32 * KB, 256) if target in AMD else (48 * KB, 1024)
    handle = SimpleNamespace(local_mem_size=local_bytes, max_work_group_size=threads, max_compute_units=units)
    handle.vendor_id = AMD_VENDOR_ID if target in AMD else 0
    device = cast(Device, SimpleNamespace(is_gpu=True, handle=handle, has=lambda extension: False))
    choice = parse_fft(fft)
    shape = choice.shape or ranked("", exponent, choice.types, fp64_cost=1)[0]
    space = Space(device, exponent, shape, shape_is_given and choice.fixes_size, parse_use([use]).options())
    if target in AMD:
        return space.plan(space.defaults)
    # There is no driver to probe, so the plan is made for a card with none of NVIDIA's features, and then given those.
    handle.compute_capability_major_nv, handle.compute_capability_minor_nv = divmod(int(target[3:]), 10)
    geforce = cast(Device, SimpleNamespace(is_gpu=True, handle=handle, has=lambda extension: True))
    start = replace(space, device=geforce).in_starting_shape
    defaults = start.defaults
    offered = {Need.NVIDIA, Need.ASSEMBLY} if target == "sm_61" else set(Need)
    nvidia = {each.field: defaults[each.field] for each in OPTIONS if each.needs in offered}
    plan = space.plan(defaults, start.shape)
    return replace(plan, variant=replace(plan.variant, **{**nvidia, **space.given}))


def ends_of_shapes(least: int, greatest: int, fft: str) -> list[int]:
    """Return the first and the last exponent at which owl takes each shape, going through a range in steps of 0.1%."""
    steps = (round(least * 1.001**n) | 1 for n in range(int(math.log(greatest / least, 1.001)) + 1))
    runs = (list(run) for _, run in groupby(steps, key=lambda p: starting_plan("gfx906", p, fft, "").shape))
    return [p for run in runs for p in dict.fromkeys([run[0], run[-1]])]


def compile_passes(tools: Tools, target: str, plan: Plan) -> list[Kernel]:
    """Return the figures of the width pass and of the height pass, with their instructions for one word."""
    number_type, kernels = plan.shape.type, []
    for name, files, defines, layers in (
        ("width", sources.width_files(number_type), plan.width_defines, plan.width_layers),
        ("height_square", sources.height_files(number_type), plan.height_defines, plan.height_layers),
    ):
        defines = defines | sources.device_defines(is_gpu=True, sm_70=target in NVIDIA and target != "sm_61")
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder) / "program.cl"
            program.write_text(
                "".join(f"#define {key} {value:d}\n" for key, value in defines.items()) + _alone(name, files)
            )
            if target in AMD:
                kernel = tools.for_amd(target, program, name, layers.threads)
            else:
                kernel = tools.for_nvidia(target, program, name, defines["REGISTERS"], layers.threads)
        kernels.append(kernel._replace(instructions=round(kernel.instructions * layers.threads / layers.cells / 2)))
    return kernels


def main(
    rocm: Annotated[Path, typer.Argument(help="The folder of ROCm's device libraries, amdgcn/bitcode.")],
    exponent: int = 148777061,
    up_to: Annotated[int | None, typer.Option(help="Take every shape from the exponent up to this one.")] = None,
    fft: Annotated[
        list[str] | None, typer.Option(help="Once for each type, shape or nofp64; by default every type.")
    ] = None,
    target: Annotated[list[str] | None, typer.Option(help="Once for each; by default all eight.")] = None,
    use: str = "",
    clang: str = "clang-19",
    libclc: Path = Path("/usr/lib/clc/nvptx64--nvidiacl.bc"),
    ptxas: str = "ptxas",
) -> None:
    tools = Tools(clang, libclc, rocm, ptxas)
    print("Each pass: instructions a word / registers / bytes spilled / waves a SIMD or blocks a multiprocessor\n")
    print("| Exponent | Shape | Target | Local bytes | Width | Height |\n|---|---|---|---|---|---|")
    for each in fft or [number_type.name for number_type in NUMBER_TYPES]:
        for p, card in product(ends_of_shapes(exponent, up_to or exponent, each), target or [*AMD, *NVIDIA]):
            plan = starting_plan(card, p, each, use)
            cells = (" / ".join(f"{figure:g}" for figure in kernel) for kernel in compile_passes(tools, card, plan))
            print(f"| {p} | {plan.shape} | {card} | {plan.local_bytes} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
