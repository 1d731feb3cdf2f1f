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

_FIRST = "base", "layers", "layout", "spectra", "lines"
_TRANSFORMS = "exchange", "strip", "middle", "line"
_KERNELS = "register", "width", "height"
_COMPLEX = "fp64/complex", "access", "fp64/butterflies"

FP64_FILES = (*_FIRST, *_COMPLEX, "fp64/pairs", *_TRANSFORMS, "fp64/carry", *_KERNELS)
NTT_FILES = (*_FIRST, "ntt/integers", InField(61), InField(31), "ntt/carry", "ntt/both", *_KERNELS)
CONVOLUTION_FILES = "base", "layers", "spectra", *_COMPLEX, "exchange", "fp64/convolve"


def passes_files(ntt: bool) -> tuple[File, ...]:
    return NTT_FILES if ntt else FP64_FILES


@cache
def source(*files: File) -> str:
    return "".join(_read(file) if isinstance(file, str) else _in_field(file.bits) for file in files)


def _read(name: str) -> str:
    return f'#line 1 "{name}.cl"\n' + (_FOLDER / f"{name}.cl").read_text("utf-8")


def _in_field(bits: int) -> str:
    text = source(f"ntt/m{bits}", "access", "ntt/field", "ntt/butterflies", "ntt/pairs", *_TRANSFORMS)
    names = sorted({*_DEFINED.findall(text), *(f"fft{n}" for n in re.findall(r"COPRIME\((\d+)", text))})
    macros = {"FIELD": bits} | {name: f"{name}_{bits}" for name in names}
    defined = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    return defined + text + "".join(f"#undef {name}\n" for name in macros)
