"""prime.ini, read back as AutoPrimeNet reads it."""

import configparser
import random
from pathlib import Path

import pytest

from owl.cli import flags
from owl.errors import OwlError
from owl.gimps.layout import Files
from owl.runner.primenet.ini import FILE, Ini


def matched(*words, workers=1):
    ini = Ini()
    sets = ini.match(flags.parse(["-user=alice", *words]), workers)
    ini.save()
    read = configparser.ConfigParser()
    read.optionxform = str
    read.read(FILE, "utf-8")
    return read, sets


def test_other_settings_stay(folder):
    FILE.write_text("[PrimeNet]\nComputerGUID = 12ab\nCertWork = False\nCPUHours = 9\n[Email]\npassword = 5%%x\n")
    read, sets = matched("-work", "double", workers=2)
    assert sets == [Files(0), Files(1)]
    assert {name: read["PrimeNet"][name] for name in ("ComputerGUID", "CertWork", "CPUHours", "NumWorkers")} == {
        "ComputerGUID": "12ab",
        "CertWork": "False",
        "CPUHours": "9",
        "NumWorkers": "2",
    }
    assert (read["Email"]["password"], read["Worker #2"]["WorkPreference"]) == ("5%x", "155")
    assert matched()[0]["PrimeNet"]["WorkPreference"] == "155"


def test_the_hours_come_and_go_with_the_flag(folder):
    assert matched("-hours", "22:00-07:00")[0]["PrimeNet"]["CPUHours"] == "9"
    assert "CPUHours" not in matched()[0]["PrimeNet"]


def test_gpuowls_layout_serves_p_minus_1_and_a_folder_that_has_it(folder):
    read, sets = matched("-work", "pm1")
    assert (sets, read["PrimeNet"]["gpuowl"]) == ([Files()], "True")
    assert not {"prpll", "CertWork"} & read["PrimeNet"].keys()
    Path("worktodo.txt").write_text("101\n")
    assert matched("-work", "first")[1] == [Files()]
    Path("worktodo.txt").write_text("")
    read, sets = matched()
    assert (sets, "gpuowl" in read["PrimeNet"]) == ([Files(0)], False)


def test_a_name_is_read_back_as_it_is_or_refused(folder):
    rng, kept = random.Random(1), 0
    for _ in range(150):
        name = "".join(rng.choices("ab é[]=:#;%$\"'\\\n\t", k=rng.randint(1, 4)))
        try:
            read, _ = matched(f"-cpu={name}")
        except OwlError:
            assert {*name} & {*"%\n\t"} or name != name.strip()
        else:
            assert read["PrimeNet"]["ComputerID"] == name
            kept += 1
    assert kept > 50


@pytest.mark.parametrize("text", ["password = SECRET\n", "[PrimeNet]\nmfaktc = True\n", "[Worker #1]\ndirectory = a\n"])
def test_a_file_that_is_damaged_or_not_owls_is_left_alone(folder, text):
    FILE.write_text(text)
    with pytest.raises(OwlError, match=r"prime\.ini") as refusal:
        matched()
    assert (FILE.read_text(), "SECRET" in str(refusal.value)) == (text, False)


@pytest.mark.parametrize(("words", "preference"), [([], "101"), (["-shift", "0"], "106")])
def test_ll_double_checks_depend_on_the_shift(folder, words, preference):
    assert matched("-work", "ll", *words)[0]["PrimeNet"]["WorkPreference"] == preference
