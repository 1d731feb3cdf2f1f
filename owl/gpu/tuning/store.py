"""Stores what tuning has found on this computer. Each choice has a file of its own, so several owls need no lock."""

import hashlib
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from owl.errors import OwlError
from owl.gpu.fft import sources
from owl.gpu.fft.number_types import NumberType
from owl.gpu.fft.plan import Plan
from owl.gpu.opencl import cache, program
from owl.gpu.opencl.devices import Device
from owl.gpu.tuning.choice import Choice, entry_of, read_choice
from owl.gpu.tuning.folder import FOLDER_VARIABLE, tuning_folder
from owl.gpu.tuning.space import Space
from owl.gpu.tuning.use import spell_options
from owl.storage import durable

FORMAT = 1
_MAX_BYTES = 2**16

# The digests of owl 0.1.0's kernels. Its stored choices serve the present kernels until a size is tuned again.
_RELEASED_KERNELS = {
    "fp64": "f9dbaac308f2982f",
    "ntt": "ad4c9c2bb1e2cc69",
    "type": "23cf6a9e8cc241ff",
    "tf": "6ecdae1509d7d964",
}

T = TypeVar("T")

log = logging.getLogger(__name__)


class Key(NamedTuple):
    name: str  # the start of the file's name
    fields: dict[str, str]
    older: "Key | None" = None  # under which owl 0.1.0 stored the same choice


def load(space: Space) -> Choice | None:
    return read(_key(space), lambda entry: read_choice(entry, float(entry["effort"])))


def save(space: Space, plan: Plan, effort: float) -> None:
    write(_key(space), {**entry_of(plan), "effort": round(effort, 1)})


def path(space: Space) -> Path:
    return _path(_key(space))


def key_for(name: str, device: Device, files: Sequence[program.File], size: str, given: str, released: str = "") -> Key:
    """Return the key of a choice, which holds for one device, driver, source of the kernels, size and set of given
    options. `released` names the kernels of owl 0.1.0 that did the same work, if any did."""
    kernels = _digest(program.source(*files))
    fields = {"device": device.name, "driver": device.driver, "kernels": kernels, "size": size, "given": given}
    if released not in _RELEASED_KERNELS:
        return Key(name, fields)
    older = fields | {"kernels": _RELEASED_KERNELS[released], "given": given.replace("LOCAL_PAD", "PAD")}
    return Key(name, fields, Key(name, older))


def files_of(*number_types: NumberType) -> list[program.File]:
    programs = sources.width_files, sources.height_files, sources.joined_files
    return [file for each in number_types for files in programs for file in files(each)]


def read(key: Key, parse: Callable[[dict[str, Any]], T]) -> T | None:
    """Return the parsed choice, or None if its file is missing, damaged or of another format."""
    try:
        with durable.open_to_read(_path(key)) as file:
            entry = json.loads(file.read(_MAX_BYTES))
        if entry["format"] == FORMAT and entry["for"] == key.fields:
            return parse(entry)
    except (OSError, OwlError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        pass
    return read(key.older, parse) if key.older else None


def write(key: Key, fields: Mapping[str, object]) -> None:
    target = _path(key)
    try:
        cache.write(target, json.dumps({"format": FORMAT, "for": key.fields, **fields}, indent=2).encode() + b"\n")
    except OSError as error:
        log.warning(f"Tuning cannot be kept in {target.parent}: {error.strerror}; set {FOLDER_VARIABLE} to a folder")


def _key(space: Space) -> Key:
    """Return a key that includes the user's own flags, as what is best with them need not be best without them."""
    size = str(space.shape) if space.shape_is_given else space.shape.size
    number_type, given = space.shape.type, spell_options(space.given)
    return key_for(space.shape.size, space.device, files_of(number_type), size, given, released=number_type.name)


def _path(key: Key) -> Path:
    return tuning_folder() / f"{key.name}-{_digest(json.dumps(key.fields))}.json"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
