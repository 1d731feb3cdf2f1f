"""Turns events into log lines, and progress into a few words.

AutoPrimeNet parses the log, so these shapes must not change:

    <p> OK <k> ... <n> us/it              the iteration and the speed; EE, LL or P1 may stand in place of OK
    <p> P1 B1=<n>, B2=<n>; <bits> bits    the length of stage 1
    <p> P2 <done>/<total>:                the progress of stage 2

The speed must be an integer. A Cert and a proof's verification put a word before OK, so that AutoPrimeNet does not take
their squarings for those of a test."""

import logging

from owl.hours import on_the_clock
from owl.tasks.events import Began, Checked, CheckFailed, Event, Notice, Progress, Stage1Began, Stage2Checked
from owl.tasks.formatting import duration, error_suffix, percent, short_duration
from owl.tasks.tf.goals import ghz_days

# For each stage that consists of squarings: the label that starts its lines, and its name. A new one needs no row.
_STAGES = {
    "PRP": ("OK", "PRP test"),
    "LL": ("LL", "LL test"),
    "P1": ("P1", "P-1 stage 1"),
    "Cert": ("Cert OK", "Cert of {} squarings"),
    "verify": ("verify OK", "proof verification of {} squarings"),
}


_DAY = 86400  # seconds
_GHZ_DAYS_A_K = ghz_days(1, 76, 77) / 2**75  # the same for every exponent, and every level above 64

log = logging.getLogger(__name__)


def log_event(exponent: int, event: Event, shows_checks: bool = False) -> None:
    """Log the event's line. Routine progress is a detail, as the screen has a line for it, unless `shows_checks`."""
    is_routine = isinstance(event, Stage1Began | Stage2Checked) or (isinstance(event, Checked) and not shows_checks)
    is_detail = event.is_detail if isinstance(event, Notice) else is_routine
    extra: dict[str, object] = {"errno": event.errno} if isinstance(event, Notice) else {}
    if isinstance(event, Began | Checked):
        extra["screen"] = f"{exponent} {_briefly(event)}"
    log.log(logging.DEBUG if is_detail else logging.INFO, f"{exponent} {describe(event)}", extra=extra)


def describe(event: Event) -> str:
    """Return the event's log line, without the exponent that precedes it."""
    match event:
        case Notice(text):
            return text
        case Began(stage, _, total, block, _, None):
            return f"{_label_and_name(stage)[1].format(total)} begins: blockSize {block}"
        case Began(stage, k, _, block, res64, savefile):
            return f"{_label_and_name(stage)[0]} {k:9} loaded: blockSize {block}, {res64:016x}, from {savefile}"
        case Checked(stage, k, total, res64, iteration_time, check_seconds, errors):
            figures = _figures(k, total, iteration_time, _microseconds(iteration_time))
            return f"{_label_and_name(stage)[0]} {k:9} {figures}; {res64:016x} {_check(check_seconds, errors)}"
        case CheckFailed(k, back_to, errors):
            return f"EE {k:9} failed its check; going back to {back_to};{error_suffix(errors)}"
        case Stage1Began(b1, b2, bits, done, base_b1):
            extension = f", to extend B1={base_b1}" if base_b1 else ""
            return f"P1 B1={b1}, B2={b2 or b1}; {bits} bits{extension}; starting at {done}"
        case Stage2Checked(covered, b2, iteration_time, check_seconds, errors):
            figures = _figures(covered, b2, iteration_time, f"{1 / max(iteration_time, 1e-12):.0f} of B2 a second")
            return f"P2 {covered}/{b2}: {figures} {_check(check_seconds, errors)}"
    raise TypeError(f"{type(event).__name__} has no log line")


def summary(progress: Progress) -> str:
    """Return the percentage, speed, ETA and errors of a stage, or "" if its length is not known."""
    if not progress.total:
        return ""
    figures = _figures(progress.done, progress.total, progress.iteration_time, speed(progress))
    return figures + error_suffix(progress.errors)


def speed(progress: Progress) -> str:
    """Return the time of a squaring or the credit that trial factoring earns, or "" if neither is known."""
    if progress.tf_speed:
        return f"{progress.tf_speed * _GHZ_DAYS_A_K * _DAY:.0f} GHz-d/d"
    return _microseconds(seconds) if (seconds := squaring_time(progress)) else ""


def squaring_time(progress: Progress) -> float:
    """Return the seconds of a squaring, or 0 if they are not known or the stage does not consist of squarings."""
    return progress.iteration_time if progress.stage in _STAGES else 0.0


def _briefly(event: Began | Checked) -> str:
    """Return the screen's form of the event's line."""
    label, name = _label_and_name(event.stage)
    if isinstance(event, Checked):
        eta = short_duration(on_the_clock((event.total - event.k) * event.iteration_time))
        return f"{label} {event.k}; {_microseconds(event.iteration_time).strip()}; ETA {eta}; {event.res64:016x}"
    share = percent(event.k, event.total).strip()
    return name.format(event.total) + (f" goes on from {share}" if event.savefile else " begins")


def _label_and_name(stage: str) -> tuple[str, str]:
    return _STAGES.get(stage, (f"{stage} OK", f"{stage} of {{}} squarings"))


def _figures(done: int, total: int, iteration_time: float, rate: str) -> str:
    eta = duration(on_the_clock((total - done) * iteration_time))
    return "; ".join(filter(None, [percent(done, total), rate, f"ETA {eta}"]))


def _microseconds(iteration_time: float) -> str:
    return f"{iteration_time * 1e6:4.0f} us/it"


def _check(seconds: float, errors: int) -> str:
    return f"(check {seconds:.2f}s){error_suffix(errors)}"
