"""-report: tests and tunes each card, and writes a Markdown page about it to paste in a forum.

The page is made only of figures, owl's own words and the driver's names for the card and itself. No setting and no
text of an error goes into it, so it cannot give away a name, a path or a secret."""

import logging
import platform
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from owl import __version__
from owl.cli.commands import selftest, tune
from owl.cli.commands.devices import each_device, with_exponents
from owl.errors import DeviceError, DeviceHangError
from owl.gpu.backend import survey
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.settings import Settings
from owl.stop import Stop
from owl.storage import durable
from owl.storage.usertext import printable
from owl.tasks.formatting import short_duration

FILE = Path("owl-report").with_suffix(".md")
WORK = {tune.EXPONENT: "First test", 79999987: "Double-check"}  # today's sizes

log = logging.getLogger(__name__)


@dataclass
class _Card:
    """What has been learnt of one card."""

    factory: GpuEngineFactory
    tally: selftest.Tally = field(default_factory=selftest.Tally)
    findings: list[survey.Finding] = field(default_factory=list)
    failed_to_tune: int | None = None  # at this exponent


def run(settings: Settings, stop: Stop, out: TextIO) -> None:
    """Write the page, also for a card that fails. If stopped, write nothing; what tuning has found is kept."""
    settings, exponents = with_exponents(settings, [*WORK])
    cards, failure = list[_Card](), None
    for factory in each_device(settings, stop):
        log.info("The report needs a self-test and thorough tuning, which take many minutes. Leave the card to owl")
        cards.append(_Card(factory))
        try:
            _examine(cards[-1], exponents)
        except (DeviceError, DeviceHangError) as error:
            failure = failure or error
    stop.raise_if_requested()
    durable.replace(FILE, "\n".join(line for card in cards for line in _section(card)).encode())
    log.info(f"The report, which names neither you nor this computer, is in {FILE.absolute()}")
    if failure:
        raise failure


def _examine(card: _Card, exponents: Sequence[int]) -> None:
    selftest.run_on(card.factory, exponents, None, card.tally)
    for exponent in exponents:
        card.factory.stop.raise_if_requested()
        card.failed_to_tune = exponent
        card.findings.append(survey.find_best(card.factory, exponent))
    card.failed_to_tune = None


def _section(card: _Card) -> Iterator[str]:
    device, tally, fixed = card.factory.device, card.tally, survey.fixed_options(card.factory)
    model = survey.model_of(device.name)
    yield f"## owl {__version__} on {_text(model)}\n"
    yield f"- Card: {_text(model)}, {device.handle.global_mem_size / 2**30:.0f} GB"
    yield f"- Driver: {_text(device.driver)}, on {_text(platform.system())}"
    if tally.under_way:
        yield f"- Self-test: **FAILED** at {tally.under_way.exponent} with `{tally.under_way.flags}`"
    elif not tally.passed:
        yield "- Self-test: **FAILED** before its first case"
    else:
        yield f"- Self-test: passed, with {tally.passed} cases and {tally.squarings} squarings"
    if card.failed_to_tune:
        yield f"- Tuning: **FAILED** at {card.failed_to_tune}"
    if fixed or card.factory.fft:
        yield f"- Fixed by the user, not tuned: `{', '.join(filter(None, [fixed, '-fft' * bool(card.factory.fft)]))}`"
    yield ""
    if card.findings:
        yield from _table(card.findings)
        name = re.sub("[^a-z0-9]+", "-", model.lower()).strip("-")
        yield f"\nThe best settings. As `owl/gpu/tuning/cards/{name}.toml`, they are what owl starts from:\n"
        yield f"```toml\n{survey.as_shipped(printable(device.name), card.findings)}\n```\n"


def _table(findings: Sequence[survey.Finding]) -> Iterator[str]:
    yield "| Work | Exponent | FFT | us/it | Spread | Whole test |"
    yield "|---|---|---|---|---|---|"
    for finding in findings:
        exponent, shape, timing = finding.plan.exponent, finding.plan.shape, finding.timing
        work = WORK.get(exponent, "Test"), str(exponent), f"{shape.size} {shape.type.label}"
        times = f"{timing.seconds * 1e6:.1f}", f"{timing.spread:.1%}", short_duration(exponent * timing.seconds)
        yield f"| {' | '.join([*work, *times])} |"


def _text(text: str) -> str:
    """Return the text escaped, so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_\[\]<>|~&#]", r"\\\g<0>", printable(text))
