"""Makes the searcher for a bit level: the fastest kernels that the device builds and that find known factors."""

import logging
from dataclasses import replace
from functools import partial

from owl.arithmetic.searcher import CLASSES, candidate, classes, level
from owl.arithmetic.searcher.primes import LEAST_DEPTH
from owl.arithmetic.searcher.selftest import finds_known_factors
from owl.errors import DeviceError, OutOfMemoryError, OwlError
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.stream import driver_errors
from owl.gpu.tf.searcher import GpuSearcher
from owl.gpu.tf.variants import TfVariant, Width, default_variants
from owl.gpu.tuning import tf
from owl.stop import Stop

TUNED_SECONDS = 600.0  # a level that takes longer pays for tuning, which is done once
LEAST_TIMED = 2**36  # k in a level; a shorter one is not even timed

log = logging.getLogger(__name__)


class GpuSearcherFactory:
    def __init__(self, device: Device, stop: Stop | None = None, may_tune: bool = True) -> None:
        self._device, self._stop, self._may_tune = device, stop or Stop(), may_tune
        self._candidate_seconds: dict[Width, float] = {}
        self._logged: tuple[int, TfVariant] | None = None

    @driver_errors()
    def __call__(self, exponent: int, span: range) -> GpuSearcher:
        bits, size = candidate(exponent, span[-1]).bit_length(), span.stop - span.start
        variant = self._first_to_pass(exponent, bits, size)
        if self._may_tune and size >= LEAST_TIMED and tf.known_variant(self._device, variant) is None:
            strips = classes(exponent, span)
            timing = partial(tf.candidate_seconds, self._device, exponent, bits, strips[0], self._stop)
            try:
                if variant.width not in self._candidate_seconds:
                    self._candidate_seconds[variant.width] = timing(variant)
                if self._candidate_seconds[variant.width] * sum(map(len, strips)) > TUNED_SECONDS:
                    tf.tune(self._device, exponent, variant, timing)
                    variant = self._first_to_pass(exponent, bits, size)
            except DeviceError as error:  # the task has its own checks, and recovers by itself
                log.info(f"{exponent} goes on untuned: {error}")
        searcher = GpuSearcher(self._device, _for_size(variant, size), exponent, bits)
        if self._logged != (exponent, variant):
            self._logged = exponent, variant
            log.debug(f"{exponent} TF: {replace(variant, depth=searcher.depth)}")
        return searcher

    @driver_errors()
    def tune(self, exponent: int, bits: int) -> None:
        """Tune for candidates of this many bits, even if tuning has been done before."""
        span = level(exponent, bits)
        if (size := span.stop - span.start) < LEAST_TIMED:
            enough = (2 * LEAST_TIMED * exponent).bit_length()
            raise OwlError(
                f"{exponent} has too few candidates of {bits} bits to tune on: take -bits {enough},{enough + 1}"
            )
        timing = partial(tf.candidate_seconds, self._device, exponent, bits, classes(exponent, span)[0], self._stop)
        tf.tune(self._device, exponent, self._first_to_pass(exponent, bits, size), timing)

    def _first_to_pass(self, exponent: int, bits: int, size: int) -> TfVariant:
        device, failure = self._device, None
        variants = (
            variant for usual in default_variants(device, bits) for variant in (tf.known_variant(device, usual), usual)
        )
        for variant in dict.fromkeys(filter(None, variants)):
            if failure:
                log.info(f"{exponent} {failure}; trying plainer kernels")
            searchers = partial(GpuSearcher, device, _for_size(variant, size))
            try:
                if finds_known_factors(searchers, bits, variant.width.bits, length=size // CLASSES + 1):
                    return variant
                failure = f"the {variant.width.bits}-bit kernel of trial factoring failed its self-test"
            except OutOfMemoryError:
                raise
            except DeviceError as error:
                failure = str(error)
        raise DeviceError(f"{device.name}: {failure}; update its OpenCL driver, or pick another with -device")


def _for_size(variant: TfVariant, size: int) -> TfVariant:
    """Return the variant with a sieve no deeper than about a quarter of a class, as larger primes do not pay."""
    return replace(variant, depth=min(variant.depth, max(LEAST_DEPTH, 1 << (size // CLASSES // 8).bit_length())))
