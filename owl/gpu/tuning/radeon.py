"""The options that owl starts from on AMD's cards. None has been measured, so the tuner is free to change them."""

from dataclasses import replace

from owl.gpu.fft.plan import Plan
from owl.gpu.fft.variant import BOTH, NEITHER, PerPass
from owl.gpu.opencl.devices import Device
from owl.gpu.tuning.use import KernelOptions

AMD_VENDOR_ID = 0x1002

# The four SIMDs of a GCN compute unit share 64 KB of local memory. Each needs two waves, so that one can work while the
# other waits. RDNA has twice the memory, and then holds eight of its waves of 32.
_WAVE_THREADS = 64
_WAVE_BYTES = 2**16 // (4 * 2)


def is_radeon(device: Device) -> bool:
    return device.is_gpu and device.handle.vendor_id == AMD_VENDOR_ID


def starting_options(plan: Plan) -> KernelOptions:
    """Return the options with which local memory has room for two waves a SIMD or more. Both passes halve their
    exchanges, and each is padded only if it then keeps within its waves' share."""
    padded = replace(plan, variant=replace(plan.variant, t2_shuffle=NEITHER, pad=BOTH))
    passes = (padded.width_local_bytes, padded.width_layers), (padded.height_local_bytes, padded.height_layers)
    pad = PerPass(*(size <= -(-layers.threads // _WAVE_THREADS) * _WAVE_BYTES for size, layers in passes))
    return {"t2_shuffle": NEITHER, "pad": pad}
