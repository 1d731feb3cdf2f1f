"""Makes tiny tasks run as real ones do: on a device that may err, with many saves, and with no second opinion."""

from dataclasses import replace

from owl.gpu.backend.engines import Engines
from owl.storage import durable, sharedfile
from owl.tasks.checking import schedule
from owl.tasks.ll import run as ll
from owl.tasks.prp import run as prp
from owl.tasks.tf import run as tf_run
from owl.tasks.tf import short as tf_short
from owl.tasks.tf import sweep as tf_sweep
from tests.faults import FaultyDevice
from tests.tasks.pm1.kit import FaultyBankFactory
from tests.tasks.tf.kit import PlainSearchers

INTERVAL = 200  # squarings between two saves
FLAGS = "-log", str(INTERVAL)
MACHINES = "engine", "bank", "searcher"


def save_often(patch):
    """Have P-1 save after each block or step, and trial factoring a few times in a level. Tests need FLAGS too."""
    patch(durable, "RETRY_SECONDS", 0.001)
    patch(sharedfile, "GRACE_SECONDS", 0)
    patch(schedule, "seconds_between_checks", lambda passed, failed: 0)
    patch(tf_short, "SHORT_SECONDS", 0)
    patch(tf_run, "SAVE_SECONDS", 0)
    patch(tf_sweep, "PIECE_SECONDS", 0)
    patch(tf_sweep, "FIRST_PIECE", 400)
    for test in prp, ll:
        patch(test, "CONFIRM_LIMIT", 0)


class Device:
    """Replaces owl's device with one that can err.

    Each residue that it makes, and one number of each search, passes through `fault(machine, value)`, which returns
    another value or None."""

    def __init__(self, patch, rng, fault=lambda machine, value: None, roundoff=lambda device: 0.1, bank_bytes=None):
        self.exponent = 0  # of the present task
        self._rng, self._fault = rng, fault
        engines = FaultyDevice(lambda device, operation, value: fault("engine", value), roundoff)
        memory = bank_bytes or rng.randrange(8_000, 40_000)  # as with another -maxAlloc in each run
        banks = FaultyBankFactory(lambda banks, operation, value: fault("bank", value), roundoff, most_bytes=memory)
        sources = {"__call__": engines, "banks": lambda exponent: banks}
        for name, source in sources.items():
            patch(Engines, name, self._noting_exponent(source))
        searchers = PlainSearchers(self._tamper)
        opened = self._noting_exponent(lambda exponent, strips: searchers.searcher(strips))
        patch(Engines, "searcher", lambda engines, strips, after_error: opened(engines, min(strips), strips))

    def _noting_exponent(self, source):
        def opened(engines, exponent, *more, **named):
            self.exponent = exponent
            return source(exponent, *more, **named)

        return opened

    def _tamper(self, findings):
        numbers = [findings.sieved, findings.tested, *(number for hit in findings.hits for number in hit[1:])]
        at = self._rng.randrange(len(numbers))
        if (wrong := self._fault("searcher", numbers[at])) is not None:
            numbers[at] = wrong
        sieved, tested, *hits = numbers
        hits = [*zip((hit[0] for hit in findings.hits), hits[::2], hits[1::2], strict=True)]
        return replace(findings, sieved=sieved, tested=tested, hits=hits)
