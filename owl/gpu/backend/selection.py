"""Checks a choice of devices without opening them."""

from owl.gpu.backend.engines import device_numbers
from owl.gpu.backend.options import DeviceOptions


def require_devices(options: DeviceOptions) -> list[int]:
    """Return the numbers of the devices that a run would use. Raises DeviceError if one is missing."""
    from owl.gpu.opencl import devices

    numbers: tuple[int | None, ...] = device_numbers(options) or (None,)
    return [devices.choose_device(number).number for number in numbers]
