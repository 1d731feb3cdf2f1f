"""How owl squares a number mod 2^p - 1: a numpy model of the kernels' two passes, in FP64. Read it from the top.

Squaring a number is a convolution of its digits, and an FFT turns a convolution into squaring point by point. A GPU
is limited by its memory traffic, so owl orders the steps to read and write the data only twice for each squaring:

    height pass:  middle -> FFT -> square -> inverse FFT -> inverse middle
    width pass:   inverse FFT -> unweight -> round -> carry -> weight -> FFT

The kernels do the same steps, but split each FFT into layers of butterflies, and store the grid in another order.
"""

import numpy as np
from numpy.fft import fft, ifft
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Points = NDArray[np.complex128]

RUN = 4  # neighbouring words that one thread of the width pass holds


def twiddle(exponent: Integers, order: int) -> Points:
    """Return these powers of the root of unity exp(-2 pi i / order)."""
    return np.exp(-2j * np.pi * (exponent % order) / order).astype(np.complex128)


class Transform:
    """The transform that `-fft width:middle:height` names, for the exponent p."""

    def __init__(self, p: int, width: int, middle: int, height: int) -> None:
        self.p, self.width, self.middle, self.height = p, width, middle, height
        self.points = width * middle * height
        # The p bits are cut into n words, two for each complex point. Word j should start at bit j p / n, but has to
        # start at the next whole bit. Its weight, 2 to the power of the difference, makes up for that. The words are
        # then digits in the irrational base 2^(p / n), whose nth power is 2^p = 1. So the convolution may wrap around,
        # as an FFT's does, and the reduction mod 2^p - 1 is free (Crandall and Fagin).
        n = 2 * self.points
        j = np.arange(n + 1)
        self.starts = -(-j * p // n)
        self.bits = np.diff(self.starts).reshape(-1, RUN)
        self.weights = 2 ** (-j[:-1] * p % n / n)

    def square(self, residue: int, times: int) -> int:
        """Return residue^(2^times) mod 2^p - 1, for times >= 1."""
        rows = self.enter(self.split(residue))
        for _ in range(times - 1):
            rows = self.width_pass(self.height_pass(rows))
        return self.join(self.leave(self.height_pass(rows)))

    def split(self, residue: int) -> Integers:
        """Cut a residue into words, and carry them to make them balanced."""
        places = zip(self.starts[:-1].tolist(), self.bits.ravel().tolist(), strict=True)
        return self.carry(np.array([residue >> start & (1 << bits) - 1 for start, bits in places]))

    def join(self, words: Integers) -> int:
        """Return the residue that the words stand for."""
        total: int = sum(word << start for word, start in zip(words.tolist(), self.starts.tolist(), strict=False))
        return total % ((1 << self.p) - 1)

    def width_pass(self, rows: Points) -> Points:
        """Finish one squaring and begin the next. Both ends transform columns, so one kernel can do them."""
        return self.enter(self.leave(rows))

    def enter(self, words: Integers) -> Points:
        """Weight the words, pair them into a grid of `width` rows of complex points, and transform each column."""
        weighted = words * self.weights
        grid = (weighted[0::2] + 1j * weighted[1::2]).reshape(self.width, -1)
        return fft(grid, axis=0)  # row k now holds all that the frequencies f = k mod width depend on

    def leave(self, rows: Points) -> Integers:
        """Undo `enter`. The words of a square are whole numbers but for round-off, which must stay below 1/2."""
        points = ifft(rows, axis=0).ravel()
        weighted = np.column_stack([points.real, points.imag]).ravel()
        return self.carry(np.rint(weighted / self.weights).astype(np.int64))

    def carry(self, words: Integers) -> Integers:
        """Bring each word of b bits to about [-2^(b-1), 2^(b-1)). Balanced words give far less round-off.

        A carry does not ripple through the whole number. Each thread carries within its run, and hands one carry to
        the next run. That one has died out by the end of the run, whose last word keeps what is left of it."""
        runs, carries = words.reshape(-1, RUN).copy(), np.zeros(len(self.bits), np.int64)
        for i in [*range(RUN), *range(RUN - 1)]:
            if i == 0:
                carries = np.roll(carries, 1)  # the last run's goes to the first, as 2^p = 1
            runs[:, i] += carries
            carries = runs[:, i] + (1 << self.bits[:, i] - 1) >> self.bits[:, i]
            runs[:, i] -= carries << self.bits[:, i]
        runs[:, -1] += carries
        return runs.ravel()

    def height_pass(self, rows: Points) -> Points:
        """Square the number, by taking each row k together with row -k, as one work-group does."""
        squared = np.empty_like(rows)
        for k in range(self.width // 2 + 1):  # rows 0 and width / 2 are their own partners
            # Squaring needs frequencies f and -f together, because two real words share each point. If row -k is
            # conjugated, it takes the same twiddles as row k, and gives the conjugate of -f just where that gives f.
            pair = np.stack([rows[k], rows[-k].conj()]).reshape(2, self.middle, self.height)
            row, partner = self.square_rows(pair, k).reshape(2, -1)
            squared[k], squared[-k] = row, partner.conj()
        return squared

    def square_rows(self, pair: Points, k: int) -> Points:
        """Finish the FFT of a pair of rows, square each frequency, and go back. The axes are [side, middle, height]."""
        m, h = np.arange(self.middle)[:, None], np.arange(self.height)
        # The middle cuts row k into lines: line m holds the frequencies f = k + width m, mod width * middle. It is a
        # short FFT of any length, which is what lets the size be other than a power of two.
        line = k + self.width * m
        before_middle, before_height = twiddle(k * m, self.width * self.middle), twiddle(line * h, self.points)
        u, v = fft(fft(pair * before_middle, axis=1) * before_height, axis=2)

        # At frequency f the even words have the transform e = (u + v) / 2, and the odd words o = (u - v) / 2i. With s
        # the twiddle of f, the square's even words have e^2 + s o^2, and its odd ones 2 e o. Packed again, that is:
        s = twiddle(line + self.width * self.middle * h, self.points)
        t = (1 + s) / 4 * (u - v) ** 2
        pair = np.stack([u**2 - t, v**2 - t])

        return ifft(ifft(pair, axis=2) * before_height.conj(), axis=1) * before_middle.conj()
