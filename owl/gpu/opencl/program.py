"""The text of a program: files of kernels/, joined in the order in which they build on each other."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

_PACKAGE = Path(__file__).parents[2]
_FOLDER = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"  # wheel or checkout

# The functions, types and constants that a file defines.
_DEFINED = re.compile(r"^(?:(?:INLINE|ROUTINE|typedef) \w+|}|constant T) (\w+)", re.MULTILINE)


class InField(NamedTuple):
    """The transforms in one field. OpenCL C has no templates, so each name that they define gets its bits as an end."""

    bits: int


File = str | InField

_FIRST = "common/base", "common/layers", "common/layout", "height/spectra", "height/lines"
_TRANSFORMS = "common/exchange", "width/strip", "height/middle", "height/line"
_KERNELS = "width/register", "width/width", "height/height"
_COMPLEX = "channels/float/complex", "common/access", "channels/float/butterflies"

FP64_FILES = (*_FIRST, *_COMPLEX, "channels/float/pairs", *_TRANSFORMS, "types/fp64", *_KERNELS)
NTT_FILES = (*_FIRST, "channels/field/integers", InField(61), InField(31), "types/m31_m61", "width/channels", *_KERNELS)
CONVOLUTION_FILES = "common/base", "common/layers", "height/spectra", *_COMPLEX, "common/exchange", "height/convolve"


def passes_files(ntt: bool) -> tuple[File, ...]:
    return NTT_FILES if ntt else FP64_FILES


@cache
def source(*files: File) -> str:
    return "".join(_read(file) if isinstance(file, str) else _in_field(file.bits) for file in files)


def _read(name: str) -> str:
    return f'#line 1 "{name}.cl"\n' + (_FOLDER / f"{name}.cl").read_text("utf-8")


def _in_field(bits: int) -> str:
    text = source(
        f"channels/field/m{bits}",
        "common/access",
        "channels/field/field",
        "channels/field/butterflies",
        "channels/field/pairs",
        *_TRANSFORMS,
    )
    names = sorted({*_DEFINED.findall(text), *(f"fft{n}" for n in re.findall(r"COPRIME\((\d+)", text))})
    macros = {"FIELD": bits} | {name: f"{name}_{bits}" for name in names}
    defined = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    return defined + text + "".join(f"#undef {name}\n" for name in macros)
