"""How each pass splits its transform into layers of butterflies, and how many threads that takes.

A pass has a first, a second and a last layer, and after the first an extra one where those three are too few."""

from dataclasses import dataclass
from typing import NamedTuple

from owl.gpu.fft.channels import BUTTERFLIES


class Radices(NamedTuple):
    first: int
    extra: int  # 1 if there is no such layer
    second: int
    last: int


@dataclass(frozen=True)
class WidthLayers:
    """The width pass over a strip of this many columns: see strip.cl."""

    width: int
    columns: int
    points_per_thread: int

    @property
    def threads(self) -> int:
        return self.width * self.columns // self.points_per_thread

    @property
    def radices(self) -> Radices:
        held = self.points_per_thread
        second = min(held, self.threads // held)
        return Radices(held // self.columns, self.threads // (held * second), second, held)

    @property
    def cells(self) -> int:
        return self.width * self.columns


@dataclass(frozen=True)
class HeightLayers:
    """The height pass over two lines of this many points, each a middle times the height: see lines.cl."""

    line: int
    height: int
    points_per_thread: int
    segments: int  # the odd factor of the first layer that needs no twiddles, or 1
    is_modular: bool  # whether the number type has a field
    pairs_nines: bool  # whether a thread takes two first butterflies of 9 points, so that fewer threads idle

    @property
    def radices(self) -> Radices:
        held, last = self.points_per_thread, self.points_per_thread // 2
        second = min(held, self.height // last)
        first = self.line // (second * last)
        if first <= max(held, self.line // self.height) and first in BUTTERFLIES:
            return Radices(first, 1, second, last)
        second = min(held, self.height // (held * last))
        first = self.line // (held * second * last)
        while first > 8 and first % 2 == 0 and second < held:
            first, second = first // 2, second * 2
        return Radices(first, held, second, last)

    @property
    def layer1_threads(self) -> int:
        """The threads with work in the first layer. Each takes as many butterflies as its points allow."""
        first, held = self.radices.first, self.points_per_thread
        butterflies = 2 if self.pairs_nines and (first, held) == (9, 16) else held >> (first - 1).bit_length()
        return max(held, 2 * self.line // first // max(1, butterflies))

    @property
    def layer2_threads(self) -> int:
        return self.rounded_up(2 * self.line // self.points_per_thread)

    @property
    def threads(self) -> int:
        """The size of a work-group. Whole warps can exchange points without a barrier for all; FP64 loses by that."""
        threads = max(self.layer1_threads, self.layer2_threads)
        return threads + -threads % 32 if self.is_modular and threads > 32 else threads

    @property
    def cells(self) -> int:
        return self.layer2_threads * self.points_per_thread

    @property
    def segment_inputs(self) -> int:
        """The inputs that a first butterfly has in each segment."""
        return self.radices.first // self.segments

    @property
    def twiddled_ds(self) -> tuple[int, int, int]:
        """For how many values of d the first layer, the extra one and the second have twiddles of their own.

        With at most two inputs in a segment they go in the layer after the first, half of which or more then has none.
        Else they go in the first, but only in a field, where a product of two twiddles is dear."""
        _, extra, _, last = self.radices
        if self.segments > 1 and self.segment_inputs <= 2:
            return (1, last, 1) if extra > 1 else (1, 1, last)
        return last if self.is_modular else 1, 1, 1

    @property
    def twiddles(self) -> int:
        """How many twiddles a group has for one way."""
        _, extra, second, last = self.radices
        inputs, (first_ds, extra_ds, second_ds) = self.segment_inputs, self.twiddled_ds
        of_second = self.rounded_up(inputs * extra * second * second_ds)
        return of_second + (extra > 1) * inputs * extra * extra_ds + (inputs + inputs % 2) * first_ds + last

    def rounded_up(self, count: int) -> int:
        return count + -count % self.points_per_thread
