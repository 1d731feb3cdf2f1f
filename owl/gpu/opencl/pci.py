"""Finds a device's address on the PCI bus."""

import ctypes
from typing import NamedTuple

import pyopencl as cl

from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.enqueue import library

_PCI_BUS_INFO_KHR = 0x410F  # pyopencl does not know this query


class Address(NamedTuple):
    domain: int
    bus: int
    device: int
    function: int

    def __str__(self) -> str:
        return f"{self.domain:04x}:{self.bus:02x}:{self.device:02x}.{self.function:x}"


def address_of(device: Device) -> Address | None:
    """Return the address, or None if the driver gives none."""
    handle = device.handle
    if device.has("cl_khr_pci_bus_info") and (address := _standard_address(handle)):
        return address
    try:
        if device.has("cl_nv_device_attribute_query"):
            return Address(handle.pci_domain_id_nv, handle.pci_bus_id_nv, *divmod(handle.pci_slot_id_nv, 8))
        if device.has("cl_amd_device_attribute_query"):
            place = handle.topology_amd  # its fields are signed bytes, and it has no domain
            return Address(0, place.bus % 256, place.device, place.function)
    except cl.Error:
        pass
    return None


def _standard_address(handle: cl.Device) -> Address | None:
    fields = (ctypes.c_uint32 * 4)()
    size = ctypes.c_size_t(ctypes.sizeof(fields))
    failed = library.clGetDeviceInfo(ctypes.c_void_p(handle.int_ptr), _PCI_BUS_INFO_KHR, size, fields, None)
    return None if failed else Address(*fields)
