"""Reads the temperature of a device. Its sensor is found by the card's place on the PCI bus, since two cards may have
one name, and each library numbers them in its own way."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from owl.errors import OwlError

if TYPE_CHECKING:
    from owl.gpu.opencl.pci import Address

PCI_DEVICES = Path("/sys/bus/pci/devices")


class SensorError(OwlError):
    """A device's temperature cannot be read."""


@dataclass(frozen=True)
class Sensor:
    card: str
    _degrees: Callable[[], float]

    def read(self) -> float:
        """Return the chip's temperature in degrees Celsius. Raises SensorError."""
        try:
            return self._degrees()
        except (OSError, ValueError) as error:
            raise SensorError(f"cannot read the temperature of {self.card}: {error}") from error


def find_sensor(number: int | None) -> Sensor:
    """Return the sensor of the device with that number, or of the default one. This takes none of its memory."""
    from owl.gpu.opencl import devices, pci

    device = devices.choose_device(number)
    card = f"device {device.number} ({device.name})"
    if (address := pci.address_of(device)) is None:
        raise SensorError(f"cannot read the temperature of {card}: its driver names no PCI card")
    is_nvidias = device.has("cl_nv_device_attribute_query")  # NVIDIA's own driver
    return Sensor(card, partial(_from_nvml if is_nvidias else _from_hwmon, address))


def _from_nvml(address: "Address") -> float:
    """Ask NVIDIA's management library. It is opened for each reading, as a reset of the driver voids its handles."""
    import pynvml

    try:
        pynvml.nvmlInit()
        try:
            handle = pynvml.nvmlDeviceGetHandleByPciBusId(str(address))
            return float(pynvml.nvmlDeviceGetTemperature(handle, pynvml.NVML_TEMPERATURE_GPU))
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        raise OSError(f"NVML reports: {error}") from error


def _from_hwmon(address: "Address") -> float:
    """Read the card's first sensor in Linux's hwmon, which for a Radeon is the chip's edge.

    psutil reads the same files, but does not say which card each belongs to."""
    for path in sorted((PCI_DEVICES / str(address)).glob("hwmon/hwmon*/temp?_input")):
        return int(path.read_text()) / 1000
    raise OSError("this system has no sensor for it that owl can read")
