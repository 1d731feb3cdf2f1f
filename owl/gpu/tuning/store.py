"""What tuning has found on this computer. Each choice has a file of its own, so owls at work together need no lock."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from owl.errors import OwlError
from owl.gpu.fft.variant import Plan
from owl.gpu.opencl import cache, program
from owl.gpu.opencl.devices import Device
from owl.gpu.tuning.choice import Choice, entry_of, read_choice
from owl.gpu.tuning.space import Space
from owl.gpu.tuning.use import spell_forms

FORMAT = 1
FOLDER_VARIABLE = "OWL_TUNING_DIR"
_MAX_BYTES = 2**16

T = TypeVar("T")

log = logging.getLogger(__name__)


class Key(NamedTuple):
    name: str  # the start of the file's
    fields: dict[str, str]


def load(space: Space) -> Choice | None:
    return read(_key(space), lambda entry: read_choice(entry, float(entry["effort"])))


def save(space: Space, plan: Plan, effort: float) -> None:
    write(_key(space), {**entry_of(plan), "effort": round(effort, 1)})


def path(space: Space) -> Path:
    return _path(_key(space))


def key_for(name: str, device: Device, files: Sequence[program.File], size: str, given: str) -> Key:
    """A choice holds for one device, driver, source of the kernels, size of the work and set of given forms."""
    kernels = _digest(program.source(*files))
    return Key(name, {"device": device.name, "driver": device.driver, "kernels": kernels, "size": size, "given": given})


def read(key: Key, parse: Callable[[dict[str, Any]], T]) -> T | None:
    """A file that is missing, damaged or of another format is as good as none."""
    try:
        with _path(key).open("rb") as file:
            entry = json.loads(file.read(_MAX_BYTES))
        if entry["format"] == FORMAT and entry["for"] == key.fields:
            return parse(entry)
    except (OSError, OwlError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        pass
    return None


def write(key: Key, fields: Mapping[str, object]) -> None:
    target = _path(key)
    try:
        cache.keep(target, json.dumps({"format": FORMAT, "for": key.fields, **fields}, indent=2).encode() + b"\n")
    except OSError as error:
        log.warning(f"Tuning cannot be kept in {target.parent}: {error.strerror}; set {FOLDER_VARIABLE} to a folder")


def _key(space: Space) -> Key:
    """What is best beside the user's own flags need not be best without them, so those are a part of the key."""
    size = str(space.shape) if space.shape_is_given else space.shape.size
    files = program.passes_files(space.shape.ntt)
    return key_for(space.shape.size, space.device, files, size, spell_forms(space.given))


def _path(key: Key) -> Path:
    folder = Path(os.environ.get(FOLDER_VARIABLE) or cache.FOLDER / "tuning")
    return folder / f"{key.name}-{_digest(json.dumps(key.fields))}.json"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
