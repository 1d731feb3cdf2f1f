"""Makes the text of a program by joining files of kernels/."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

_PACKAGE = Path(__file__).parents[2]
_FOLDER = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"  # wheel or checkout

# The functions, types and constants that a file defines, and its macros.
_NAMES = re.compile(r"^(?:(?:INLINE|typedef) (?:\w+ \w+ \*|\w+ )|} |constant T )(\w+)", re.MULTILINE)
_MACROS = re.compile(r"^#define (\w+)", re.MULTILINE)


class Macro(NamedTuple):
    name: str
    value: str | int


class Template(NamedTuple):
    """Files that a program may hold several times. OpenCL C has no templates, so the names that they define get a
    suffix, and their macros are undefined again after them."""

    suffix: str
    files: tuple[str | Macro, ...]
    more_names: tuple[str, ...] = ()  # those that the files define through macros


File = str | Macro | Template


@cache
def source(*files: File) -> str:
    return "".join(map(_text, files))


def _text(file: File) -> str:
    match file:
        case Macro(name, value):
            return f"#define {name} {value}\n"
        case Template(suffix, files, more_names):
            body = source(*files)
            names = sorted({*_NAMES.findall(body), *more_names})
            text = source(*(Macro(name, f"{name}_{suffix}") for name in names)) + body
            return text + "".join(f"#undef {name}\n" for name in dict.fromkeys(_MACROS.findall(text)))
        case _:
            return f'#line 1 "{file}.cl"\n' + (_FOLDER / f"{file}.cl").read_text("utf-8")
