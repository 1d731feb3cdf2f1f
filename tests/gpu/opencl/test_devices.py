from dataclasses import dataclass
from types import SimpleNamespace

import pyopencl as cl
import pytest

from owl.errors import DeviceError
from owl.gpu.opencl import devices
from owl.gpu.opencl.devices import choose_device


@dataclass(eq=False)
class Handle:
    name: str
    type: int = cl.device_type.GPU
    extensions: str = "cl_khr_icd cl_khr_fp64"
    global_mem_size: int = 8 * 2**30
    host_unified_memory: bool = False
    version: str = "OpenCL 3.0"
    vendor_id: int = 0x1002


def cpu():
    return Handle("Some CPU", cl.device_type.CPU)


def without_fp64():
    return Handle("Laptop GPU", extensions="cl_khr_fp16")


def or_error(found):
    """Return the list, or raise as OpenCL does for an empty one."""
    if not found:
        raise cl.LogicError("nothing found")
    return found


@pytest.fixture
def install(monkeypatch):
    """Makes OpenCL list these platforms, each a list of devices."""

    def install(*listing):
        platforms = []
        for number, handles in enumerate(listing):
            platforms.append(SimpleNamespace(name=f"Driver {number}", get_devices=lambda h=handles: or_error(h)))
            for handle in handles:
                handle.platform = platforms[-1]
            platforms[-1].version = (handles or [cpu()])[0].version
        monkeypatch.setattr(cl, "get_platforms", lambda: or_error(platforms))
        # The real list stays cached, as other tests' programs belong to its devices' contexts.
        monkeypatch.setattr(devices, "list_devices", devices.list_devices.__wrapped__)

    return install


def test_gpus_come_first_and_those_with_fp64_before_the_others(install):
    install([cpu()], [without_fp64()], [Handle(" Card ")])
    assert [(device.number, device.description) for device in devices.list_devices()] == [
        (0, "Card (GPU, 8 GB, Driver 2)"),
        (1, "Laptop GPU (GPU, 8 GB, Driver 1, no FP64)"),
        (2, "Some CPU (CPU, 8 GB, Driver 0)"),
    ]
    assert (choose_device(None).name, choose_device(2).name) == ("Card", "Some CPU")


def test_a_card_under_two_drivers_counts_once_and_two_alike_count_twice(install):
    twins, other = [Handle("Card"), Handle("Card")], Handle("Other card")
    install(twins, [Handle("Card"), other, Handle("Card")])
    assert [device.handle for device in devices.list_devices()] == [*twins, other]


def test_an_empty_platform_is_passed_over(install):
    install([], [cpu()], [])
    assert not choose_device(None).is_gpu


@pytest.mark.parametrize("listing", [[], [[]]], ids=["no platform", "no device"])
def test_with_no_device_it_says_what_to_install(install, listing):
    install(*listing)
    with pytest.raises(DeviceError, match=r"no OpenCL device.*install.*\[cpu\]"):
        choose_device(None)


def test_a_device_without_fp64_is_taken_before_a_cpu(install):
    install([cpu()], [without_fp64()])
    assert choose_device(None).name == "Laptop GPU"


@pytest.mark.parametrize("number", [-1, 2])
def test_a_wrong_number_is_refused(install, number):
    install([Handle("Card"), cpu()])
    with pytest.raises(DeviceError, match=rf"no device {number}.*from 0 to 1"):
        choose_device(number)


def test_of_a_card_under_two_drivers_the_one_with_fp64_is_kept(install):
    install([without_fp64()], [Handle("Laptop GPU")])
    assert [device.description for device in devices.list_devices()] == ["Laptop GPU (GPU, 8 GB, Driver 1)"]


def test_a_card_is_taken_before_an_integrated_gpu(install):
    install([Handle("In the processor", host_unified_memory=True)], [without_fp64()], [cpu()])
    assert (choose_device(None).name, choose_device(0).name) == ("Laptop GPU", "In the processor")


def test_a_driver_that_is_too_old_does_not_hide_a_newer_one(install):
    install([Handle("Laptop GPU", version="OpenCL 1.1 Mesa 22.3.6")], [without_fp64()])
    assert [device.description for device in devices.list_devices()] == ["Laptop GPU (GPU, 8 GB, Driver 1, no FP64)"]


def test_the_direct3d_layer_shows_only_cards_that_have_no_driver_of_their_own(install):
    layer = [Handle("AMD Radeon RX 6800"), Handle("Adreno", vendor_id=0x5143)]
    install(layer, [Handle("gfx1030")])
    layer[0].platform.name = "OpenCLOn12"
    assert [device.name for device in devices.list_devices()] == ["Adreno", "gfx1030"]
