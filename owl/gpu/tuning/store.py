"""What tuning has found on this computer. Each choice has a file of its own, so owls at work together need no lock."""

import hashlib
import json
import logging
import os
from pathlib import Path

from owl.errors import OwlError
from owl.gpu import build, cache
from owl.gpu.space import Space
from owl.gpu.tuning.choice import Choice, entry_of, read_choice
from owl.gpu.use import spell_forms
from owl.gpu.variant import Plan

FORMAT = 1
FOLDER_VARIABLE = "OWL_TUNING_DIR"

log = logging.getLogger(__name__)


def load(space: Space) -> Choice | None:
    """A file that is missing, damaged or of another format is as good as none."""
    try:
        entry = json.loads(path(space).read_bytes())
        if entry["format"] == FORMAT and entry["for"] == _key(space):
            return read_choice(entry, float(entry["effort"]))
    except (OSError, OwlError, ValueError, LookupError, TypeError, AttributeError):
        pass
    return None


def save(space: Space, plan: Plan, effort: float) -> None:
    entry = {"format": FORMAT, "for": _key(space), **entry_of(plan), "effort": round(effort, 1)}
    target = path(space)
    try:
        cache.keep(target, json.dumps(entry, indent=2).encode() + b"\n")
    except OSError as error:
        log.warning(f"Tuning cannot be kept in {target.parent}: {error.strerror}; set {FOLDER_VARIABLE} to a folder")


def path(space: Space) -> Path:
    folder = Path(os.environ.get(FOLDER_VARIABLE) or cache.FOLDER / "tuning")
    return folder / f"{space.shape.size}-{_digest(json.dumps(_key(space)))}.json"


def _key(space: Space) -> dict[str, str]:
    """What is best beside the user's own flags need not be best without them, so those are a part of the key."""
    return {
        "device": space.device.name,
        "driver": space.device.driver,
        "kernels": _digest(build.source(*build.FILES)),
        "size": str(space.shape) if space.shape_is_given else space.shape.size,
        "given": spell_forms(space.given),
    }


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
