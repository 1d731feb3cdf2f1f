"""A card is told from its twin by its PCI address: for its sensor, and by a process that replaces a lost one."""

from types import SimpleNamespace

import pynvml
import pyopencl as cl
import pytest

from owl.errors import DeviceError
from owl.gpu.backend import sensors
from owl.gpu.backend.known_device import KnownDevice, require_answer
from owl.gpu.backend.sensors import SensorError, find_sensor
from owl.gpu.opencl import devices, pci
from owl.gpu.opencl.devices import Device
from tests.gpu.kit import device


def card(extensions, name="Card", **fields):
    return SimpleNamespace(name=name, extensions=extensions, type=cl.device_type.GPU, **fields)


def geforce(bus):
    return card("cl_nv_device_attribute_query", pci_domain_id_nv=0, pci_bus_id_nv=bus, pci_slot_id_nv=0)


def radeon(bus):
    return card("cl_amd_device_attribute_query", topology_amd=SimpleNamespace(bus=bus, device=0, function=0))


@pytest.fixture
def install(monkeypatch):
    return lambda *cards: monkeypatch.setattr(devices, "list_devices", lambda: [Device(*c) for c in enumerate(cards)])


def test_nvml_is_asked_for_the_card_at_the_address(install, monkeypatch):
    install(geforce(0x41), geforce(0x01), geforce(0x02))

    def handle_at(address):
        if address == "0000:02:00.0":
            raise pynvml.NVMLError(pynvml.NVML_ERROR_UNINITIALIZED)
        return address

    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlShutdown", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByPciBusId", handle_at)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetTemperature", lambda at, _: {"0000:01:00.0": 50, "0000:41:00.0": 70}[at])
    assert [find_sensor(number).read() for number in (0, 1)] == [70, 50]
    with pytest.raises(SensorError, match=r"device 2 .* NVML reports: Uninitialized"):
        find_sensor(2).read()


@pytest.mark.skipif("sys.platform == 'win32'", reason="a file's name cannot have a colon")
def test_a_radeon_is_read_through_its_own_hwmon(install, monkeypatch, tmp_path):
    install(radeon(3), radeon(0xC1 - 256), radeon(9))
    monkeypatch.setattr(sensors, "PCI_DEVICES", tmp_path)
    for address, number, edge in ("0000:03:00.0", 5, 61000), ("0000:c1:00.0", 2, 44500):
        (hwmon := tmp_path / address / f"hwmon/hwmon{number}").mkdir(parents=True)
        (hwmon / "temp2_input").write_text("99000\n")
        (hwmon / "temp1_input").write_text(f"{edge}\n")
    assert [find_sensor(number).read() for number in (0, 1)] == [61, 44.5]
    with pytest.raises(SensorError, match="no sensor"):
        find_sensor(2).read()


def test_the_standard_query_is_preferred(monkeypatch):
    def answer(device, query, size, fields, returned):
        assert (device.value, query, size.value) == (2**40, 0x410F, 16)
        fields[:] = 1, 0x2D, 3, 4

    monkeypatch.setattr(pci, "library", SimpleNamespace(clGetDeviceInfo=answer))
    assert str(pci.address_of(Device(0, card("cl_khr_pci_bus_info", int_ptr=2**40)))) == "0001:2d:03.4"


def test_a_new_process_takes_the_same_card_or_none(install):
    install(geforce(1), geforce(2), card("", "Integrated"))
    first, second, integrated = map(KnownDevice.of, devices.list_devices())
    install(geforce(2), card("", "Integrated"))
    assert (second.present_number(), integrated.present_number()) == (0, 1)
    with pytest.raises(DeviceError, match="no longer among"):
        first.present_number()


def test_a_device_that_refuses_even_four_bytes_is_lost_and_not_full(monkeypatch):
    def refuse(*arguments):
        raise cl.RuntimeError("clCreateBuffer failed: OUT_OF_RESOURCES")

    require_answer(device())
    monkeypatch.setattr(cl, "Buffer", refuse)
    with pytest.raises(DeviceError) as failure:
        require_answer(device())
    assert failure.type is DeviceError
