"""Opens searchers, with the fastest kernels that the device builds and that find known factors."""

import logging
import math
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import gmpy2

from owl.arithmetic.searcher import FEWEST_CLASSES, Strips, bits_of, classes, level, modulus_of, size_of
from owl.arithmetic.searcher.primes import LEAST_DEPTH
from owl.arithmetic.searcher.selftest import finds_known_factors
from owl.errors import DeviceError, OutOfMemoryError, OwlError
from owl.gpu.opencl.build import build_ahead
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.stream import driver_errors
from owl.gpu.tf.searcher import GpuSearcher
from owl.gpu.tf.variants import TfVariant, Width, default_variants, suits_fp64
from owl.gpu.tuning import tf
from owl.gpu.tuning.rates import fp64_cost
from owl.stop import Stop

TUNED_SECONDS = 600.0  # a level that takes longer pays for tuning, which is done once
LEAST_TIMED = 2**36  # k in a level; a shorter one is not even timed
RETEST_SECONDS = 600.0  # for so long, kernels that have found the known factors are not tested again
MAX_FP64_COST = 0.45  # as rates.py measures it, which gives 0.32 on an H100. Below this, squarings in FP64 pay
_LIVE_OF_FEWEST = 16  # the classes mod FEWEST_CLASSES that can hold a factor
_QUICK_RUN_SECONDS, _QUICK_DEPTH = 0.02, 2**18  # for a rough timing

log = logging.getLogger(__name__)

clock = time.monotonic


class GpuSearcherFactory:
    def __init__(self, device: Device, stop: Stop | None = None, may_tune: bool = True) -> None:
        self._device, self._stop, self._may_tune = device, stop or Stop(), may_tune
        self._speeds: dict[Width, float] = {}  # in candidates a second, by the default width for their bits
        # For the variants that were tried, and the modulus: the place of the first that passed its test, and when.
        self._passed: dict[tuple[tuple[TfVariant, ...], int], tuple[int, float]] = {}
        self._variants = cache(partial(default_variants, device))
        self._is_fp64_fast: bool | None = None  # until it has been timed
        self._known = cache(partial(tf.known_variant, device))
        self._logged: TfVariant | None = None

    @driver_errors()
    def searcher(self, strips: Strips, after_error: bool = False) -> GpuSearcher:
        if after_error:
            self._passed.clear()
        exponent, bits, size = min(strips), bits_of(strips), size_of(strips)
        variant = self._first_to_pass(strips)
        is_long = len(strips) == 1 and _mean_length(strips) * modulus_of(strips) >= LEAST_TIMED
        if self._may_tune and is_long and self._known(variant) is None:
            try:
                if size > TUNED_SECONDS * self._candidate_speed(bits):
                    self._tune(strips, variant)
                    variant = self._first_to_pass(strips)
            except DeviceError as error:  # the task has its own checks, and recovers by itself
                log.info(f"{exponent} goes on untuned: {error}")
        speed = self._speeds.get(self._defaults(bits)[0].width, 0.0)
        searcher = GpuSearcher(self._device, _fitted(variant, _mean_length(strips)), strips, speed)
        if self._logged != (used := replace(variant, depth=searcher.sieve.depth)):
            self._logged = used
            log.debug(f"{exponent} TF: {used}")
        return searcher

    @driver_errors()
    def search_speed(self, bits: int) -> float:
        return self._candidate_speed(bits) * FEWEST_CLASSES / _LIVE_OF_FEWEST

    def prepare(self, bits: int) -> None:
        """Start to build the kernels for candidates of so many bits. Whatever is wrong with them is left for the task.

        FP64 cannot be timed while the device works, so until it has been, both kinds of kernel are built."""
        kinds = (False, True) if self._is_fp64_fast is None else (self._is_fp64_fast,)
        with suppress(OwlError), driver_errors():
            usual = {self._variants(bits, fp64 and self._may_use_fp64(bits))[0] for fp64 in kinds}
            build_ahead(self._device, [(self._known(variant) or variant).source for variant in usual])

    @driver_errors()
    def tune(self, exponent: int, bits: int) -> None:
        """Tune for candidates of this many bits, even if tuning has been done before."""
        span = level(exponent, bits)
        if span.stop - span.start < LEAST_TIMED:
            enough = (2 * LEAST_TIMED * exponent).bit_length()
            raise OwlError(
                f"{exponent} has too few candidates of {bits} bits to tune on: take -bits {enough},{enough + 1}"
            )
        strips = {exponent: classes(exponent, span)}
        self._tune(strips, self._first_to_pass(strips))

    def _tune(self, strips: Strips, start: TfVariant) -> None:
        ((exponent, own),) = strips.items()
        self._known.cache_clear()
        timing = partial(tf.candidate_seconds, self._device, exponent, own[0], self._stop)
        tf.tune(self._device, exponent, own[0], start, timing)

    def _may_use_fp64(self, bits: int) -> bool:
        return self._device.is_gpu and self._device.has_fp64 and suits_fp64(bits)

    def _defaults(self, bits: int) -> list[TfVariant]:
        """Return the variants to try. The device's FP64 is timed only if it could be of use."""
        if not self._may_use_fp64(bits):
            return self._variants(bits, False)
        self._is_fp64_fast = fp64_cost(self._device) < MAX_FP64_COST
        return self._variants(bits, self._is_fp64_fast)

    def _candidate_speed(self, bits: int) -> float:
        """Return the candidates in a second, from one rough timing for each width."""
        width = self._defaults(bits)[0].width
        if width not in self._speeds:
            exponent = _timed_exponent(width.bits)
            strip = classes(exponent, level(exponent, width.bits), FEWEST_CLASSES)[0]
            variant = replace(self._first_to_pass({exponent: [strip[: 4 * _QUICK_DEPTH]]}), depth=_QUICK_DEPTH)
            timing = partial(tf.candidate_seconds, self._device, exponent, strip, self._stop, variant)
            try:
                self._speeds[width] = 1 / timing(_QUICK_RUN_SECONDS)
            except DeviceError:  # one failed check does not condemn a device
                self._speeds[width] = 1 / timing(_QUICK_RUN_SECONDS)
        return self._speeds[width]

    def _first_to_pass(self, strips: Strips) -> TfVariant:
        """Return the best variant for the strips that finds the known factors.

        The outcome holds for RETEST_SECONDS, so a variant that has failed gets no new chance with each short search."""
        device, bits, modulus, failure = self._device, bits_of(strips), modulus_of(strips), None
        length = _mean_length(strips)
        listed = (variant for usual in self._defaults(bits) for variant in (self._known(usual), usual))
        variants = {variant: _fitted(variant, length) for variant in listed if variant}
        tried = tuple(variants.values()), modulus
        place, passed = self._passed.get(tried, (0, -math.inf))
        if clock() - passed < RETEST_SECONDS:
            return [*variants][place]
        for place, (variant, fitted) in enumerate(variants.items()):
            if failure:
                log.info(f"{min(strips)} {failure}; trying plainer kernels")
            searchers = partial(GpuSearcher, device, fitted)
            try:
                if finds_known_factors(searchers, bits, variant.width.bits, length, modulus):
                    self._passed[tried] = place, clock()
                    return variant
                failure = f"the {variant.width.bits}-bit kernel of trial factoring failed its self-test"
            except OutOfMemoryError:
                raise
            except DeviceError as error:
                failure = str(error)
        raise DeviceError(f"{device.name}: {failure}; update its OpenCL driver, or pick another with -device")


def _timed_exponent(bits: int) -> int:
    """Return an exponent whose level of so many bits is long enough to time on any device."""
    return int(gmpy2.next_prime(2 ** min(bits - 40, 31)))


def _mean_length(strips: Strips) -> int:
    return size_of(strips) // sum(map(len, strips.values()))


def _fitted(variant: TfVariant, length: int) -> TfVariant:
    """Return the variant with a sieve no deeper than about a quarter of a strip, as larger primes do not pay."""
    return replace(variant, depth=min(variant.depth, max(LEAST_DEPTH, 1 << (length // 8).bit_length())))
