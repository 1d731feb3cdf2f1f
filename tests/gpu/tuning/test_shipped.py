import tomllib

import pytest

from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.shapes import Shape
from owl.gpu.tuning import shipped, tf
from owl.gpu.tuning.choice import read_choice
from tests.cards import ship

KEYS = {"names", "sizes", "use", "carry", "fft", "type", "faster", "exponents", "tf", "speeds", "tf_speed"}


@pytest.mark.parametrize("path", sorted(shipped.FOLDER.iterdir()), ids=lambda path: path.name)
def test_every_shipped_entry_is_well_formed(path):
    assert path.suffix == ".toml"
    for entry in tomllib.loads(path.read_text("utf-8-sig"))["card"]:
        assert entry.keys() <= KEYS
        assert isinstance(entry["names"], list)
        shape = read_choice(entry, 0).shape
        assert shape is None or shape.type.name == entry.get("type", "fp64")
        shipped.look_up(entry["names"][0], Shape(4096, 16, 2048), bool)
        assert all(exponent > 0 and microseconds > 0 for exponent, microseconds in entry.get("speeds", []))
        if sieve := entry.get("tf"):
            assert sieve.keys() == {"threads", "rows", "depth"} and sieve["depth"] in tf.DEPTHS


def test_the_h100_has_settings():
    assert shipped.look_up("NVIDIA H100 80GB HBM3", Shape(2048, 16, 128), bool).options
    assert shipped.value("NVIDIA H100 80GB HBM3", "tf")


@pytest.mark.parametrize("fft", ["fp32+m31:8M", "ntt:4M", "fp32+m31+m61:2M", "fp64+m31:12M"])
def test_hopper_keeps_its_own_instruction_for_m31_in_every_type(fft):
    assert shipped.look_up("NVIDIA H200", parse_fft(fft).shape, bool).options["end_around"] is False


@pytest.mark.parametrize(("own", "family"), ["ab", "ba"])
def test_a_card_s_own_file_overrules_its_family_s(card, own, family):
    ship('[[card]]\nnames = ["paper card [9]"]\nfaster = "ntt"', own)
    ship('[[card]]\nnames = ["Paper*"]\nfaster = "fp64"\ntf_speed = 5', family)
    assert [shipped.value(name, "faster") for name in ("Paper Card [9]", "Paper Card 8", "Other")] == [
        "ntt",
        "fp64",
        None,
    ]
    assert shipped.value("Paper Card [9]", "tf_speed") == 5
