"""What a worker has learnt about its device, for the process that takes its place after a pause or a driver's reset."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from owl.errors import DeviceError, OutOfMemoryError

if TYPE_CHECKING:
    from owl.gpu.opencl.devices import Device


@dataclass(frozen=True)
class KnownDevice:
    name: str
    place: str  # tells it from others of that name
    has_stalled: bool = False  # in the short carry

    @classmethod
    def of(cls, device: "Device") -> "KnownDevice":
        from owl.gpu.opencl import devices, pci

        namesakes_before = sum(other.name == device.name for other in devices.list_devices()[: device.number])
        return cls(device.name, str(pci.address_of(device) or namesakes_before))

    def present_number(self) -> int:
        """Return the device's number, or raise DeviceError. A missing card's old number names another device."""
        from owl.gpu.opencl import devices

        for device in devices.list_devices():
            if KnownDevice.of(device) == KnownDevice(self.name, self.place):
                return device.number
        raise DeviceError(f"{self.name} is no longer among the OpenCL devices")


def require_answer(device: "Device") -> None:
    """Raise DeviceError unless the device can still do the least thing. A lost one may only say that it is full."""
    import numpy as np

    from owl.gpu.opencl.stream import Stream, driver_errors

    buffers = device.memory.allocations()
    try:
        with driver_errors():
            stream = Stream(device, words=1)
            stream.fill(buffers.add(4), np.int32(0))
            stream.finish()
            buffers.release()
    except OutOfMemoryError as error:
        if device.memory.used + 4 <= device.memory.cap:
            raise DeviceError(f"{device.name} has no memory at all to give: {error}") from error
