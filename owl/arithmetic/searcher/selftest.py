"""The known-answer test of trial factoring: a searcher must find three known factors of about the size it will look
for."""

from collections.abc import Callable, Iterator
from contextlib import closing

from owl.arithmetic.searcher import Searcher, Strips, level
from owl.arithmetic.searcher.audit import audit

# Exponents and factors from GIMPS's public lists. Those of 92 bits and more are products of two.
KNOWN = (
    (100559, 201119),
    (100943, 16352767),
    (60007777, 4200544391),
    (3321933971, 6643867943),
    (3321929129, 1063017321281),
    (500473, 250015571198881),
    (800009417, 59209599362792377),
    (500909, 275927987318696263),
    (500881, 564024784805668063),
    (332193871, 932260338205588849),
    (332194981, 2021224310233018081),
    (57087557, 17880081656784507449),
    (59000629, 33486931531498639361),
    (59050837, 238957116752173582799),
    (53067367, 1033748155039824751759),
    (51772243, 3464061426746331299081),
    (53084477, 8584960771755040449353),
    (53029799, 18865073979338675460607),
    (51157933, 24589256885294153957297),
    (51671491, 70781723475259240462561),
    (53044099, 134491437794621486072201),
    (51219499, 248506840720873947040511),
    (100931, 529819870428377847116767),
    (53068859, 877629509612125366467127),
    (53061139, 2056554028963042873200857),
    (53046979, 4064635090689328049497457),
    (53067871, 6893880378682907929983049),
    (51573157, 14311777550992922293470769),
    (53052781, 61106545318877610303206801),
    (53015323, 274600351382307201130980391),
    (51202493, 1187687882621953128925222943),
    (51612269, 1843219477441396918859201743),
    (3321932063, 3225652350034071890133239383),
    (3321931927, 8180121712193450301755099849),
    (3321933697, 10826313178204608696980029049),
    (3321929867, 27060253930668126599852002103),
)
MAX_STRIP = 600_000  # candidates: a few tiles of a GPU's sieve
_POSITIONS = (0.0, 0.7, 1.0)  # where in its strip each of the three factors lies


def finds_known_factors(
    open_searcher: Callable[[Strips], Searcher], bits: int, max_bits: int, length: int, modulus: int
) -> bool:
    """Return True if the searchers find the three known factors nearest in size to `bits`.

    `open_searcher` handles candidates of up to `max_bits`. `length` and `modulus` are those of the task's strips, and
    the test's are as long, up to MAX_STRIP."""
    for exponent, factor, strip in _cases(bits, max_bits, min(length, MAX_STRIP), modulus):
        strips = {exponent: [strip]}
        with closing(open_searcher(strips)) as searcher:
            if (exponent, factor) not in (audit(strips, searcher.search(strips)) or ()):
                return False
    return True


def _cases(bits: int, max_bits: int, length: int, modulus: int) -> Iterator[tuple[int, int, range]]:
    """Yield the exponent, the factor and a strip that contains it, for each of the three."""
    usable = [(exponent, factor) for exponent, factor in KNOWN if factor.bit_length() <= max_bits]
    usable.sort(key=lambda known: abs(known[1].bit_length() - bits))
    for (exponent, factor), position in zip(usable, _POSITIONS, strict=False):
        k, span = factor // (2 * exponent), level(exponent, factor.bit_length())
        before = min(int(position * (length - 1)), (k - span.start) // modulus)
        yield exponent, factor, range(k - before * modulus, span.stop, modulus)[:length]
