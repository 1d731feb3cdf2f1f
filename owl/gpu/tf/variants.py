"""The variants in which the kernels of trial factoring can be built."""

from dataclasses import dataclass, replace

import pyopencl as cl

from owl.gpu.opencl.build import Source, build_files, has_local_memory, has_ptx
from owl.gpu.opencl.devices import Device

FILES = tuple(f"tf/{name}" for name in ("limbs", "plain", "folded", "ladder", "fp64", "sieve", "presieve", "search"))
MAX_DEPTH = 2**27
_COUNT_GROUP, _SPARE_WORDS = 16, 32  # as in the kernels


@dataclass(frozen=True)
class Width:
    """The arithmetic for candidates of up to `bits` bits."""

    bits: int
    limbs: int
    folded: bool = False  # whether it squares as in folded.cl, or as in plain.cl
    window: int = 1  # squarings whose doublings are done together
    fp64: bool = False  # whether it squares as in fp64.cl instead


# The fastest first. Folded squares need their terms' sum, 3q + x^2 / 2^96, to stay below 8q, though x is up to 3.4q
# times 2^(2^window - 1). Up to 83 bits it must also stay below 2^85, and x is up to 3.01q times that.
# Plain ones need q < 2^(32 limbs - 4), or else more instructions.
WIDTHS = (
    Width(60, 2),
    Width(77, 3, folded=True, window=3),
    Width(81, 3, folded=True, window=3),
    Width(83, 3, folded=True, window=2),
    Width(85, 3, folded=True, window=2),
    Width(89, 3, folded=True),
    Width(92, 3),
    Width(95, 3),
)
# The roundings of a remainder must stay below S / 2. They add up to 0.44 S at 81 bits, and to 0.2 S at 95.
FP64_WIDTHS = Width(81, 3, fp64=True), Width(95, 3, fp64=True)


@dataclass(frozen=True)
class TfVariant:
    """A variant of the kernels: the arithmetic, and the shape of the sieve."""

    width: Width
    threads: int = 256  # in a work-group
    rows: int = 31  # words of the sieve for each thread
    depth: int = 2**21  # the sieve's largest prime, if the task is large enough for it
    ptx: bool = False  # whether it uses NVIDIA's inline assembly

    @property
    def tile(self) -> int:
        """The number of candidates that a work-group sieves."""
        return 32 * self.threads * self.rows

    @property
    def local_bytes(self) -> int:
        return self.tile // 8 + 2 * self.threads + 4 * (self.threads // _COUNT_GROUP + _SPARE_WORDS)

    @property
    def defines(self) -> dict[str, int]:
        values = vars(self.width) | {"threads": self.threads, "rows": self.rows, "ptx": self.ptx}
        return {name.upper(): int(value) for name, value in values.items()}

    @property
    def source(self) -> Source:
        return Source(FILES, self.defines)

    def fits(self, device: Device) -> bool:
        return self.threads <= device.handle.max_work_group_size and has_local_memory(device, self.local_bytes)

    def build(self, device: Device) -> cl.Program:
        return build_files(device, *self.source)

    def __str__(self) -> str:
        sieve = f"tiles of {self.threads} x {self.rows} words, primes to {self.depth}"
        means = " in FP64" if self.width.fp64 else " in assembly" if self.ptx else ""
        return f"{self.width.bits}-bit kernel{means}, {sieve}"


def suits_fp64(bits: int) -> bool:
    """Return True if FP64, where it is fast, beats the integers at candidates of so many bits."""
    return 60 < bits <= 81 or bits > 89


def default_variants(device: Device, bits: int, fp64: bool = False) -> list[TfVariant]:
    """Return the default variant, followed by simpler fallbacks. The last uses no floats, and the fewest resources.

    Set `fp64` to put a variant in FP64 first."""
    variant = TfVariant(_narrowest(WIDTHS, bits))
    while not variant.fits(device) and variant.threads > 32:
        variant = replace(variant, threads=variant.threads // 2)
    fastest = replace(variant, ptx=has_ptx(device))
    in_fp64 = [replace(fastest, width=_narrowest(FP64_WIDTHS, bits))] if fp64 else []
    return list(dict.fromkeys([*in_fp64, fastest, variant, TfVariant(_narrowest(WIDTHS[-2:], bits), threads=32)]))


def _narrowest(widths: tuple[Width, ...], bits: int) -> Width:
    return next(width for width in widths if bits <= width.bits)
