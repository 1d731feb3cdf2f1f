"""A device that errs on demand."""

from collections import Counter

from owl.arithmetic.engine import Feature, Health, next_minus_bit
from owl.arithmetic.exact import ExactEngine

FIRST_SIZE = 1024


class FaultyDevice:
    """An EngineFactory. Each write, read, copy, product and single squaring is a step, and its value passes through
    `fault(device, operation, value)`, which returns another value or None. An engine that was opened with the checksum
    notices any such change."""

    def __init__(self, fault=lambda device, operation, value: None, roundoff=lambda device: 0.1):
        self.fault = fault
        self.roundoff = roundoff
        self.counts = Counter()
        self.engines = []

    def __call__(self, exponent, above=0, features=Feature.NONE):
        assert all(engine.closed for engine in self.engines)
        self.engines.append(_Wrapper(self, ExactEngine(exponent), above + FIRST_SIZE, Feature.CHECKSUM in features))
        return self.engines[-1]

    @property
    def steps(self):
        return self.counts.total()

    @property
    def size(self):
        """1 for the first engine, 2 after one move up, and so on."""
        return self.engines[-1].words // FIRST_SIZE


def once(step, damage, operation=None):
    """Damage the value of this step, counted among all steps or among those of one operation."""

    def fault(device, this_operation, value):
        now = device.counts[operation] if operation else device.steps
        return damage(value) if now == step and operation in (None, this_operation) else None

    return fault


def flip(value):
    return value ^ 1 << 70  # above the res64


class _Wrapper:
    def __init__(self, device, inner, words, has_checksum):
        self._has_checksum, self._has_erred = has_checksum, False
        self._device = device
        self._inner = inner
        self.exponent = inner.exponent
        self.words = words
        self.closed = False
        self.register = inner.register

    def _step(self, operation, value):
        self._device.counts[operation] += 1
        wrong = self._device.fault(self._device, operation, value)
        wrong = value if wrong is None else wrong % (2**self.exponent - 1)
        self._has_erred |= wrong != value
        return wrong

    def _finish(self, operation, r):
        self._inner.write(r, self._step(operation, self._inner.read(r)))

    def read(self, r):
        return self._step("read", self._inner.read(r))

    def write(self, r, value):
        self._inner.write(r, value)
        self._finish("write", r)

    def copy(self, r, source):
        self._inner.copy(r, source)
        self._finish("copy", r)

    def square(self, r, times=1, *, factor=1, minus_bit=None):
        for _ in range(times):
            self._inner.square(r, factor=factor, minus_bit=minus_bit)
            minus_bit = next_minus_bit(minus_bit, self.exponent)
            self._finish("square", r)

    def square_and_triple(self, r, times, threes):
        for bit in reversed(range(times)):
            self.square(r, factor=3 if threes >> bit & 1 else 1)

    def multiply(self, r, other, **constants):
        self._inner.multiply(r, other, **constants)
        self._finish("multiply", r)

    def health(self):
        return Health(self._device.roundoff(self._device), self._has_checksum and self._has_erred)

    def close(self):
        self.closed = True
        self._inner.close()
