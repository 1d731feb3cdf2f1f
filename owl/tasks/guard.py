"""What to do about a device that errs: go back to the last verified state, try a larger transform, or give up."""

from dataclasses import replace

from gmpy2 import mpz

from owl.engine import ROUNDOFF_LIMIT, EngineSource
from owl.errors import DeviceError, DeviceHangError
from owl.gimps.savefiles import PrpState
from owl.tasks import events
from owl.tasks.gerbicz import Chain, Verified, res64

MAX_FAILURES = 5  # in a row


class Guard:
    """Holds `state`, the last verified state, on the host, and `chain`, which works onward from it.
    A move up a size replaces the chain."""

    state: PrpState

    def __init__(self, exponent: int, source: EngineSource, report: events.Report) -> None:
        self.chain = Chain(source(exponent))
        self.failures = 0  # in this run
        self._exponent = exponent
        self._source = source
        self._report = report
        self._failures_in_a_row = 0
        self._trouble_k = 0  # failures are in a row until a check passes here or further on
        self._roundoff = 0.0
        self._untouched = True

    def __enter__(self) -> "Guard":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not isinstance(error, DeviceHangError):
            self.chain.engine.close()

    def start(self, block: int) -> None:
        self.state = PrpState(self._exponent, k=0, block=block, check=mpz(1), res64=3, errors=self.failures)
        if not self._untouched:
            self._go_back()

    def resume(self, state: PrpState) -> bool:
        """Take up a saved state, unless its check does not give its res64. The state is to blame, and not the device,
        only if the same wrong residue comes twice with no other sign of trouble."""
        self._untouched = False
        self.state = replace(state, errors=state.errors + self.failures)
        last_found = None
        while (found := res64(self.chain.restore(state.check, state.block))) != state.res64:
            self.wait()
            looks_sound = found != 0 and self._roundoff < ROUNDOFF_LIMIT
            if looks_sound and found == last_found:
                return False
            if not looks_sound or last_found is not None:
                self._count_failure(state.k)
            last_found = found
        self._failures_in_a_row = self._trouble_k = 0
        return True

    def wait(self) -> None:
        """Return once the engine has done all that it was given."""
        self._roundoff = max(self._roundoff, self.chain.engine.roundoff())

    def verify(self, k: int) -> Verified | None:
        """Check the chain, which is at the end of the block that holds k. If it fails, it is back at `state`."""
        verified = self.chain.verify(self.state.block)
        if verified is None:
            self.fail(k)
        elif k >= self._trouble_k:
            self._failures_in_a_row = 0
        return verified

    def fail(self, k: int) -> None:
        self._count_failure(k)
        self._go_back()

    def heed_roundoff(self) -> None:
        """Move up before round-off causes an error. The chain must be at `state`."""
        if (roundoff := self._take_roundoff()) >= ROUNDOFF_LIMIT:
            self._move_up(roundoff)
            self._go_back()

    def _take_roundoff(self) -> float:
        self.wait()
        roundoff, self._roundoff = self._roundoff, 0.0
        return roundoff

    def _count_failure(self, k: int) -> None:
        roundoff = self._take_roundoff()
        self.failures += 1
        self._failures_in_a_row += 1
        self._trouble_k = max(self._trouble_k, k)
        self.state = replace(self.state, errors=self.state.errors + 1)
        self._report(events.CheckFailed(k, self.state.k, self.state.errors))

        if self._failures_in_a_row == MAX_FAILURES:
            if roundoff >= ROUNDOFF_LIMIT:
                cause = f"round-off is {roundoff:.2f}, so either -fft is far too small or the device is faulty"
            else:
                cause = "the device or its driver is faulty; try lower clocks, or -carry long"
            raise DeviceError(f"{self._exponent} failed {MAX_FAILURES} checks in a row: {cause}. Savefiles are kept")
        if roundoff >= ROUNDOFF_LIMIT:
            self._move_up(roundoff)
        elif self._failures_in_a_row > 1:
            self._move_up(None)

    def _move_up(self, roundoff: float | None) -> None:
        self._report(events.MovingUp(roundoff))
        words = self.chain.engine.words
        self.chain.engine.close()  # first, for the device may not hold both
        self.chain = Chain(self._source(self._exponent, above=words))

    def _go_back(self) -> None:
        while res64(self.chain.restore(self.state.check, self.state.block)) != self.state.res64:
            self._count_failure(self.state.k)
