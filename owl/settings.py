"""Everything the user may choose. `flags` says what each flag means."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from owl.gpu.use import Use

Command = Literal["tune", "bench", "selftest"]


@dataclass(frozen=True)
class Settings:
    prp: int | None
    iters: int | None
    block: int | None
    log: int | None
    fft: str | None
    carry: Literal["long", "short"] | None
    device: int | None
    user: str | None
    cpu: str | None
    folder: Path | None
    results: Path
    cleanup: bool
    wait: bool
    progress_bar: bool
    use: Use
    time: bool
    command: Command | None  # to be run instead of any work
    json: bool
    selftest_seconds: float | None  # None for one round
