"""Work lines as mfaktc, gpuowl, PRPLL, PrMers and Prime95 take them, through the command."""

import os
from pathlib import Path

import gmpy2
import pytest

from tests import oracle
from tests.conftest import assert_refused, results
from tests.faults import FaultyDevice
from tests.runner.kit import factors_in_level

WORK = Path("worktodo.txt")
AID = "0123456789ABCDEF" * 2


def run_line(owl, line):
    """Return the log's notes on the line, and its one result."""
    WORK.write_text(f"{line}\n")
    run = owl()
    assert (run.status, WORK.read_text()) == (0, "")
    (result,) = results()
    assert result.get("aid") == (AID if AID in line.upper() else None)
    return [text.partition(f"{line}: ")[2] for text in run.out.splitlines() if f"line 1, {line}: " in text], result


def assert_notes(notes, phrase):
    assert [phrase in note for note in notes] == ([True] if phrase else [])


@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("Factor=bla,100043,23,24", "'bla' is not an assignment ID"),
        ("Factor=#1,100043,23,24", "'#1' is not an assignment ID"),
        (f"Factor={AID.lower()},100043,23,24", None),
        ("Factor=,100043,23,24", None),
        ("Factor=M100043,23,24", None),
        ("Factor=100043,23,24 text", "has no effect: 'text'"),
    ],
)
def test_mfaktc_s_lines(owl, line, note):
    notes, result = run_line(owl, line)
    assert result["factors"] == factors_in_level(100043, 24) == ["9604129"]
    assert_notes(notes, note)


def test_a_line_is_named_once_though_each_bit_level_changes_it(owl):
    WORK.write_text("Factor=#19,M100043,19,24 text\n")
    assert owl().out.count("is not an assignment ID") == 1
    assert (results()[-1]["factors"], WORK.read_text()) == (["9604129"], "")


def test_a_bit_level_past_95_is_refused_and_stays(owl):
    WORK.write_text("Factor=3321929867,95,96\n")
    assert_refused(run := owl(), "no line can be run")
    assert "95 bits at most" in run.out
    assert WORK.read_text() == "Factor=3321929867,95,96\n"


@pytest.mark.parametrize(
    ("line", "p", "note"),
    [
        ("Test=1,2,1277,-1", 1277, None),
        ("DoubleCheck=1,2,1277,-1", 1277, None),
        (f"DoubleCheck={AID},1,2,1277,-1,60,1", 1277, None),
        ("Test=,1277,60,1", 1277, None),
        ("Test=1319,60,1,0", 1319, "extra fields at its end have no effect: '0'"),
    ],
)
def test_ll_lines(owl, line, p, note):
    notes, result = run_line(owl, line)
    assert (result["worktype"], result["res64"]) == ("LL", oracle.hex64(oracle.lucas_lehmer(p)[-1]))
    assert_notes(notes, note)


@pytest.mark.parametrize(
    ("line", "p", "note"),
    [
        ("PRP=,1,2,1277,-1", 1277, None),
        ("PRP=1277,60", 1277, None),
        ("PRP=1277,60,0", 1277, None),
        (f"PRP={AID},1277,60", 1277, None),
        (f"PRP={AID},1277,60,0", 1277, None),
        ("PRP=AB12,1,2,1277,-1,60,0", 1277, "'AB12' is not an assignment ID"),
        ("PRP=1,2,1321,-1,60,0,3,1,0", 1321, "extra fields at its end have no effect: '0'"),
    ],
)
def test_prp_lines(owl, line, p, note):
    notes, result = run_line(owl, line)
    assert (result["worktype"], result["res64"]) == ("PRP-3", oracle.hex64(oracle.fermat(p)))
    assert_notes(notes, note)


def test_gpuowl_s_short_pfactor_line_counts_the_tests_saved(owl):
    lines = "PFactor=N/A,100003,30,2", "Pfactor=1,2,100003,-1,30,2", "Pfactor=1,2,100003,-1,30,1"
    bounds = []
    for number, line in enumerate(lines):
        Path(f"{number}").mkdir()
        Path(f"{number}", WORK).write_text(line)
        owl("-dir", number, device=FaultyDevice())
        bounds.append(results()[0]["b1"])
        os.chdir("..")
    assert bounds[0] == bounds[1] > bounds[2]


def test_prmers_quotes_each_known_factor(owl):
    _, result = run_line(owl, 'Pminus1=1,2,113,-1,100,1000,"3391","23279"')
    assert result["known-factors"] == ["3391", "23279"]
    assert "65993" in result["factors"] and not {"3391", "23279"} & set(result["factors"])


@pytest.mark.parametrize(
    ("line", "note", "b2"),
    [
        ("Pminus1=1,2,1409,-1,1000,0,60", "owl's choice", None),
        ("Pminus1=1,2,1409,-1,1000,0", "owl's choice", None),
        ("Pminus1=1,2,1409,-1,1000,0,30", "100 times B1", 100000),
        ("B1=1000,B2=0;Pfactor=1,2,1409,-1,60,1", "owl's choice", None),
    ],
)
def test_a_b2_of_0_has_a_stage_2(owl, line, note, b2):
    factor = 264136919719
    assert gmpy2.powmod(2, 1409, factor) == 1 and (factor - 1) % 10453 == 0
    notes, result = run_line(owl, line)
    assert str(factor) in result["factors"]
    assert result["b2"] == (b2 or result["b2"]) >= 10453
    assert_notes(notes, note)


def test_a_b2_equal_to_b1_has_none(owl):
    notes, result = run_line(owl, "Pminus1=1,2,1409,-1,1000,1000,60")
    assert (notes, result["status"], "b2" in result) == ([], "NF", False)
