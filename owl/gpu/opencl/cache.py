"""Caches built programs on disk, for drivers that have no cache. If the cache fails, the program is built again."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pyopencl as cl
from platformdirs import user_cache_path
from pyopencl.characterize import has_src_build_cache

from owl.gpu.opencl.devices import Device
from owl.storage import durable

FOLDER = user_cache_path("owl", appauthor=False)


def cached_build(device: Device, text: str, options: Sequence[str]) -> cl.Program:
    """Return the program built from `text`, from the cache if it is there."""
    path = path_of(device, text, options)
    if has_src_build_cache(device.handle):
        program = _built(cl.Program(device.context, text), options)
        if device.is_card and not path.exists():
            with suppress(OSError):
                write(path, b"")
        return program
    with suppress(OSError, cl.Error):
        cached = path.read_bytes()
        digest, binary = cached[:32], cached[32:]
        if hashlib.sha256(binary).digest() == digest:  # drivers crash on a damaged binary
            return _built(cl.Program(device.context, [device.handle], [binary]), options)
    program = _built(cl.Program(device.context, text), options)
    with suppress(OSError, cl.Error):
        binary = program.binaries[0]
        write(path, hashlib.sha256(binary).digest() + binary)
    return program


def path_of(device: Device, text: str, options: Sequence[str]) -> Path:
    """Return the program's file in the cache. Where a card's driver has a cache of its own, the file is empty, and only
    shows that the program has been built."""
    key = repr((device.name, device.driver, text, list(options))).encode()
    return FOLDER / "kernels" / hashlib.sha256(key).hexdigest()


def write(path: Path, content: bytes) -> None:
    """Write a file of the user's cache, which other owls may be writing too, and create its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    durable.replace(path, content, sync=False, concurrent=True)


def _built(program: cl.Program, options: Sequence[str]) -> cl.Program:
    program.build(options)
    return program
