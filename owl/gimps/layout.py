"""The names of a folder's files. gpuowl has worktodo.txt, results.txt and gpuowl.log; PRPLL has a set for each worker,
with -0, -1 and so on in the names. Results and log lines go to the set that their work line came from."""

import re
from dataclasses import dataclass
from pathlib import Path

from owl.errors import OwlError
from owl.storage import usertext

PRIMENET_SETTINGS = Path("prime.ini")  # AutoPrimeNet's
# This also matches the folder of a work file's old versions, which may be all that is left of it after a kill.
_WORK_FILE = re.compile(r"(?:\.(?=.*\.owl-1$))?worktodo(?:-(0|[1-9][0-9]{0,3}))?\.(?:txt|add)(?:\.txt|\.owl-1)?")


@dataclass(frozen=True)
class Files:
    """A work file with its results file and log: those of PRPLL's worker `number`, or gpuowl's if that is None."""

    number: int | None = None

    @property
    def work(self) -> Path:
        return self._named("worktodo{}.txt")

    @property
    def results(self) -> Path:
        return self._named("results{}.txt")

    @property
    def log(self) -> Path:
        return self._named("gpuowl{}.log")

    def _named(self, form: str) -> Path:
        return Path(form.format("" if self.number is None else f"-{self.number}"))


def sets_here() -> list[Files]:
    """Return the sets whose work file exists, numbered ones first, or gpuowl's set if there is none."""
    names = (_WORK_FILE.fullmatch(path.name) for path in Path().iterdir())
    numbers = {name[1] for name in names if name}
    numbered = [Files(number) for number in sorted(map(int, numbers - {None}))]
    return [*numbered, Files()] if None in numbers or not numbered else numbered


def additions_to(work: Path) -> list[Path]:
    """Return the files whose lines belong at the end of a work file."""
    added = work.with_suffix(".add")
    return [usertext.with_hidden_ending(work), added, usertext.with_hidden_ending(added)]


def start_file(exponent: int, pool: Path | None) -> Path | None:
    """Return the file with a Cert's start value, which AutoPrimeNet leaves in the folder where it runs, or None."""
    places = (folder / f"M{exponent}.cert" for folder in (Path(), pool) if folder)
    return next(filter(Path.exists, places), None)


def require_start_file(exponent: int, pool: Path | None) -> Path:
    if path := start_file(exponent, pool):
        return path
    raise OwlError(f"its start file M{exponent}.cert is missing")
