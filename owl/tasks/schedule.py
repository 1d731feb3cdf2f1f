"""How long a Gerbicz block is, and after which blocks to check, log and save."""

import time

from owl.engine import Engine, Register

MIN_BLOCK = 10
_BLOCKS = (1000, 500, 200, 100, 50, 20, MIN_BLOCK)  # PRPLL can take over a test with any of the first three
_MAX_BLOCK_SECONDS = 2.5  # a stop takes up to two blocks: the one under way, and its check

_EARLY_SECONDS = (0.0, 10.0)  # a bad device shows at once, and the user sees a speed
_STEADY_SECONDS = 150.0
_LEAST_SECONDS = 30.0


def measure_pace(engine: Engine, scratch: Register) -> float:
    """Roughly the seconds that a squaring takes."""
    for times in (2, 20):
        start = time.monotonic()
        engine.square(scratch, times)
        engine.roundoff()  # waits for the engine
        seconds = time.monotonic() - start
        if seconds > 0.5:
            break
    return seconds / times


def choose_block(exponent: int, pace: float, check_every: int | None) -> int:
    """Each block costs a product and each check a block, so blocks are long, but no longer than sqrt(exponent)."""
    longest = min(exponent**0.5, _MAX_BLOCK_SECONDS / max(pace, 1e-9), check_every or exponent)
    fitting = [block for block in _BLOCKS if block <= longest] or [MIN_BLOCK]
    # Lines fall on the very multiples of -log if the block divides it, which is worth a somewhat shorter block.
    return next((block for block in fitting[:3] if (check_every or 0) % block == 0), fitting[0])


def seconds_between_checks(checks_passed: int, checks_failed: int) -> float:
    if checks_passed < len(_EARLY_SECONDS):
        return _EARLY_SECONDS[checks_passed]
    return max(_STEADY_SECONDS / (1 + checks_failed), _LEAST_SECONDS)
