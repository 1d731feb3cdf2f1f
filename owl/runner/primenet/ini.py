"""Makes prime.ini, AutoPrimeNet's settings, match owl's. Every other setting in it stays as it is."""

import configparser
import io

from owl import __version__
from owl.errors import OwlError
from owl.gimps import layout, primenet
from owl.gimps.layout import Files
from owl.gimps.results import PROGRAM
from owl.settings import Settings
from owl.storage import durable, usertext

FILE = layout.PRIMENET_SETTINGS
# AutoPrimeNet tells the server of new settings only if a flag changes its file. So owl takes `color` out of the file.
FLAGS = ("--no-color",)
_MAX_BYTES = 2**20
_MAIN = "PrimeNet"
_HOURS_ARE_OWLS = "owl_hours"  # marks a CPUHours that came from -hours, and not from the user
_OTHER_PROGRAMS = "mlucas", "prmers", "cudalucas", "mfaktc", "mfakto", "primepath"


class Ini(configparser.ConfigParser):
    """The file's settings. Raises OwlError if it is damaged."""

    def __init__(self) -> None:
        super().__init__(interpolation=None)
        text = usertext.read(FILE, _MAX_BYTES).decode("utf-8-sig", "replace")
        try:
            self.read_string(text)
        except configparser.Error as error:  # whose text quotes the line, which may hold a password
            raise OwlError(f"{FILE} is damaged ({type(error).__name__}): mend it, or delete it") from None
        self.read_dict({_MAIN: {}, "Internals": {}})

    def optionxform(self, optionstr: str) -> str:
        return optionstr

    @property
    def user(self) -> str | None:
        return self[_MAIN].get("username")

    @property
    def computer(self) -> str | None:
        return self[_MAIN].get("ComputerID")

    @property
    def preference(self) -> str | None:
        """PrimeNet's number for the first worker's kind of work."""
        return self[_MAIN].get("WorkPreference") or self.get("Worker #1", "WorkPreference", fallback=None)

    def match(self, settings: Settings, workers: int) -> list[Files]:
        """Take over owl's settings, and return the sets of files that AutoPrimeNet will then use."""
        if settings.pool or settings.results:
            raise OwlError("-primenet goes with neither -pool nor -results, as AutoPrimeNet would not see the results")
        if any(map(self._is_on, _OTHER_PROGRAMS)) or any("directory" in section for section in self.values()):
            raise OwlError(f"{FILE} is set up for another program or for other folders: give owl a folder of its own")
        main = self[_MAIN]
        if not (user := settings.user or self.user):
            raise OwlError(f"-primenet needs your PrimeNet name: give -user NAME, or -user {primenet.ANONYMOUS}")
        primenet.require_name("-user", user)
        main["username"] = user
        if settings.cpu:
            primenet.require_name("-cpu", settings.cpu)
            main["ComputerID"] = settings.cpu
        sets = self._match_layout(self._match_work(_preference(settings), workers), workers)
        if self["Internals"].pop(_HOURS_ARE_OWLS, None):
            main.pop("CPUHours", None)
        if settings.hours:
            main["CPUHours"], self["Internals"][_HOURS_ARE_OWLS] = str(max(1, round(settings.hours.per_day))), "True"
        main.setdefault("version_check", "False")  # it would ask mersenne.ca each day, and warn that owl is unknown
        main.pop("color", None)
        self["Internals"]["program"] = f"{PROGRAM} {__version__}"  # or it would register owl as PRPLL or gpuowl
        return sets

    def save(self) -> None:
        self.write(text := io.StringIO())
        durable.replace(FILE, text.getvalue().encode())

    def _match_work(self, preference: int | None, workers: int) -> set[str]:
        """Give each worker a preference, and return those in use. With None, a worker keeps the one that it has."""
        usual = self.preference or str(primenet.WORK["first"].preference)
        sections = [f"Worker #{number + 1}" for number in range(workers)] if workers > 1 else [_MAIN]
        for section in sections:
            kept = self.get(section, "WorkPreference", fallback=usual)
            self.read_dict({section: {"WorkPreference": str(preference or kept)}})
        self[_MAIN]["NumWorkers"] = str(workers)
        return {self[section]["WorkPreference"] for section in sections}

    def _match_layout(self, preferences: set[str], workers: int) -> list[Files]:
        """Choose PRPLL's layout, which has several workers and Certs, unless the work or the folder needs gpuowl's."""
        main, needs_pm1 = self[_MAIN], bool(preferences & {"4", "Pfactor", "154"})
        if needs_pm1 and workers > 1:
            raise OwlError(
                "AutoPrimeNet fetches P-1 for one worker only: choose other -work, or a folder for each card"
            )
        has_gpuowl_work = not self._is_on("prpll") and bool(durable.read(Files().work).strip())
        is_gpuowl = needs_pm1 or (workers == 1 and has_gpuowl_work)
        for name in "gpuowl", "prpll", "workfile", "resultsfile":
            main.pop(name, None)
        if is_gpuowl:
            main["gpuowl"] = "True"
            main.pop("CertWork", None)
            return [Files()]
        main["prpll"] = "True"
        main.setdefault("CertWork", "True")
        return [Files(number) for number in range(workers)]

    def _is_on(self, name: str) -> bool:
        return self.BOOLEAN_STATES.get(self[_MAIN].get(name, "").lower(), False)


def _preference(settings: Settings) -> int | None:
    if settings.work == "ll" and settings.shift == 0:
        return primenet.LL_WITHOUT_SHIFT
    return primenet.WORK[settings.work].preference if settings.work else None
