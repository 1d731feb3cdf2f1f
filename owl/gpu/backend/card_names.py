"""Names the cards that -device asks for, without opening any."""

from contextlib import suppress

from owl.errors import OwlError
from owl.gpu.backend.engines import device_numbers
from owl.gpu.backend.options import DeviceOptions


def card_names(options: DeviceOptions) -> dict[int, str]:
    """Return the name of each card by its number, or nothing if this computer does not have them."""
    with suppress(OwlError, ImportError):
        from owl.gpu.opencl.devices import choose_device

        return {device.number: device.name for device in map(choose_device, device_numbers(options) or [None])}
    return {}
