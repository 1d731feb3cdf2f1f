"""-setup: asks a few questions, tests the cards, and writes config.txt. Nothing changes until all answers are good."""

import os
import platform
import re
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from owl.cli import autostart
from owl.cli.flags import config_edit
from owl.cli.flags.parser import FLAGS
from owl.cli.setup import advice
from owl.cli.setup.questions import Questions
from owl.errors import OwlError
from owl.gimps import primenet
from owl.gpu.backend.engines import describe_devices
from owl.gpu.backend.selection import require_devices
from owl.runner.control import files as control
from owl.runner.notify.sender import Sender
from owl.runner.primenet import count_workers
from owl.runner.primenet.ini import Ini
from owl.runner.primenet.program import SOURCE, Program
from owl.runner.primenet.supervisor import make_work_files
from owl.settings import Settings
from owl.stop import Stop
from owl.tasks.formatting import disk_size
from owl.tasks.proof.points import default_power

_NAMES = "autoprimenet.py", "autoprimenet.exe", "autoprimenet"

_ABOUT_PRIMENET = """
AutoPrimeNet is a separate program that fetches work and sends results. Whenever
owl runs it, it sends mersenne.org your user name, this computer's name, its
processor, memory and system, a hash that identifies it, your progress, results
and proofs. It reports a new prime to its authors too, through make.com."""

_ABOUT_PATCH = """
This copy sends only the results of programs on its list, and owl is not on it.
With your consent owl adds that one word, now and after each update, and keeps
the original beside it. `owl -setup -patchPrimenet off` puts the original back."""


def run(settings: Settings, words: Sequence[str], stop: Stop) -> None:
    """Set the current folder up. `words` is the command line, whose flags answer questions and go into config.txt."""
    if control.load():  # it would disturb the timing, and go on with the old settings
        raise OwlError(f"an owl is working in {Path.cwd()}; end it with owl -stop, and then run -setup")
    questions, entry = Questions(settings, words), autostart.for_folder(Path.cwd())
    sender = Sender(settings.notify, settings.cpu) if settings.notify and questions.is_answered("-notify") else None
    _changes(questions)  # a flag that cannot be stored is refused before the first question
    print(f"Setting owl up in {Path.cwd()}." + " Enter takes the answer in brackets." * questions.has_terminal)
    _ask_names(questions)
    _ask_primenet(questions)
    _ask_disk(questions)
    _ask_cards(questions)
    _ask_work(questions, stop)
    _ask_autostart(questions, entry)

    settings, content = questions.settings, config_edit.edited(_changes(questions))
    stop.raise_if_requested()
    print("", entry.switch(settings.autostart == "on") + ".", sep="\n")
    print(f"The settings are in {config_edit.save(content, is_private=bool(settings.notify)).absolute()}.")
    if sender:
        sender.add("This is a test. owl will write here about finds and problems")
        is_sent = sender.flush()
        print(f"A test notification {'has been sent' if is_sent else 'could NOT be sent: check the URL of -notify'}.")
    _prepare_primenet(settings)


def _changes(questions: Questions) -> config_edit.Changes:
    """Return the answers that belong in config.txt."""
    changes = {name: value for name, value in questions.answers.items() if FLAGS[config_edit.FIELDS[name]].in_config}
    config_edit.edited(changes)
    return changes


def _ask_names(questions: Questions) -> None:
    settings = questions.settings
    earlier = Ini()
    host = re.sub(r"[^\w-]", "", platform.node().partition(".")[0])[: primenet.MAX_NAME] or "computer"
    print("\nCredit goes to your account at https://www.mersenne.org/update/, where you can make one.")
    user = settings.user or earlier.user or primenet.ANONYMOUS
    questions.ask("-user", "Your GIMPS user ID", user, lambda new: primenet.require_name("-user", new.user or ""))
    computer = settings.cpu or earlier.computer or host
    questions.ask("-cpu", "This computer's name", computer, lambda new: primenet.require_name("-cpu", new.cpu or ""))
    print(f"Results will name the user {questions.settings.user} and the computer {questions.settings.cpu}.")


def _ask_primenet(questions: Questions) -> None:
    print(_ABOUT_PRIMENET)
    found = questions.settings.primenet or _find_autoprimenet(also_elsewhere=questions.has_terminal)
    if not found:
        print(f"Save autoprimenet.py from {SOURCE} in this folder.")
    questions.ask("-primenet", "Your copy of it, or none", found, _check_primenet)
    if (path := questions.settings.primenet) and (program := Program(path)).can_be_patched():
        print(_ABOUT_PATCH)
        if questions.has_terminal:  # a default is no consent
            consent = questions.settings.patch_primenet != "off"
            questions.ask_yes_or_no("-patchPrimenet", f"Add owl to the list in {program.path.name}?", consent)


def _check_primenet(settings: Settings) -> None:
    if settings.primenet:
        Program(settings.primenet).require()
        Ini().match(settings, workers=1)


def _find_autoprimenet(also_elsewhere: bool) -> Path | None:
    """Return a copy in the work folder, or else one on the search path or among the downloads. Scripts go first."""
    elsewhere = [*map(Path, os.get_exec_path()), Path.home() / "Downloads"] if also_elsewhere else []
    places = (folder / name for name in _NAMES for folder in (Path(), *elsewhere))
    return next(filter(os.path.isfile, places), None)


def _ask_disk(questions: Questions) -> None:
    exponent, here = primenet.WORK["first"].exponent, shutil.disk_usage(Path()).free
    needed = disk_size(2 ** default_power(exponent) * exponent // 8)
    print(
        f"\nA first test keeps up to {needed} for its proof, and does with less. This disk has {disk_size(here)} free."
    )
    questions.ask("-tmpDir", "A folder on another disk for that, or none", questions.settings.tmp_dir, _check_disk)


def _check_disk(settings: Settings) -> None:
    if settings.tmp_dir and not (settings.tmp_dir.is_dir() and os.access(settings.tmp_dir, os.W_OK)):
        raise OwlError(f"-tmpDir: there is no folder {settings.tmp_dir.absolute()} that owl can write to")


def _ask_cards(questions: Questions) -> None:
    print("\nDevices:", *(f"  {line}" for line in describe_devices()), sep="\n")
    given = questions.settings.devices or require_devices(questions.settings)
    default = given if isinstance(given, str) else ",".join(map(str, given))
    questions.ask("-device", "The cards to use: a number, several as in 0,1, or all", default, require_devices)


def _ask_work(questions: Questions, stop: Stop) -> None:
    settings = questions.settings
    workers = count_workers(settings)
    check = partial(_check_work, workers)
    if questions.is_answered("-work"):
        check(settings)  # before the test, which takes a while
    cards = advice.check_cards(settings, stop)
    days = {name: advice.days_of(name, cards, settings) for name in primenet.WORK}
    best = advice.recommended(days, workers)
    print("\nKinds of work, and the time for one task:")
    for name, work in primenet.WORK.items():
        time = "unknown" if (needed := days[name]) is None else f"{needed:.{2 if needed < 1 else 1}f} days"
        print(f"  {name:7}{time:>12}  {work.description}{' (recommended)' * (name == best)}")
    earlier = Ini().preference if settings.primenet else None
    kept = next((name for name, work in primenet.WORK.items() if str(work.preference) == earlier), None)
    questions.ask("-work", "The kind of work", settings.work or kept or best, check)


def _check_work(workers: int, settings: Settings) -> None:
    if settings.primenet:
        Ini().match(settings, workers)


def _ask_autostart(questions: Questions, entry: autostart.Autostart) -> None:
    def check(settings: Settings) -> None:
        if settings.autostart == "on":
            entry.require_possible()

    questions.ask_yes_or_no("-autostart", "\nStart owl whenever you log in?", entry.is_on(), check)


def _prepare_primenet(settings: Settings) -> None:
    if not settings.primenet:
        print(f"\nFor work and credit, get autoprimenet.py from {SOURCE} and run `owl -setup` again.")
        print("Until then, `owl` works through the lines that you put in worktodo.txt.")
        return
    program = Program(settings.primenet)
    make_work_files(Ini().match(settings, count_workers(settings)))
    if settings.patch_primenet and (done := program.set_patched(settings.patch_primenet == "on")):
        print(f"{done}.")
    if program.drops_results():
        print(f"WARNING: {program.warning()}.")
    print("\nAll is set. Run `owl` in this folder to begin.")
