"""Everything the user may choose. `flags.table` says what each flag means."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from owl.gimps.layout import Files
from owl.gpu.tuning.use import Use

Command = Literal["tune", "bench", "selftest"]


@dataclass(frozen=True)
class Settings:
    # Instead of the queue
    prp: int | None
    ll: int | None
    pm1: int | None
    tf: int | None
    verify: Path | None
    command: Command | None
    status: bool

    # The queue
    wait: bool
    folder: Path | None
    pool: Path | None
    results: Path | None
    user: str | None
    cpu: str | None
    cleanup: bool
    kept_savefiles: int  # at least 3
    smallest_first: bool

    # Tasks
    proof_power: int | None
    tmp_dir: Path | None
    iters: int | None
    block: int | None
    log: int | None
    b1: int | None
    b2: int | None
    b2_ratio: float | None
    stage2: Literal["pairing", "polynomial"] | None
    bits: tuple[int, int] | None
    k_span: tuple[int, int] | None
    after_factor: Literal["level", "class", "never"]

    # Devices
    devices: tuple[int, ...] | Literal["all"]  # a worker's settings name only its own; none means the first
    workers: int  # on each
    max_alloc: int | None  # bytes
    fft: str | None
    carry: Literal["long", "short"] | None
    use: Use
    time: bool

    json: bool
    selftest_seconds: float | None  # None for one round
    progress_bar: bool

    @property
    def tasks(self) -> list[str]:
        """The flags, of those that name a task, that are given."""
        return [flag for flag in ("prp", "ll", "pm1", "tf", "verify") if getattr(self, flag) is not None]

    @property
    def device(self) -> int | None:
        """The first one named."""
        return self.devices[0] if self.devices and self.devices != "all" else None

    def results_file(self, files: Files) -> Path:
        return self.results or (self.pool / Files().results if self.pool else files.results)
