import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from owl import __version__
from owl.gimps.results import LlResult, fields_of
from tests import oracle
from tests.conftest import assert_refused, results
from tests.faults import FIRST_SIZE, FaultyDevice

AID, OTHER_AID = "A" * 32, "B" * 32


def test_the_fields_of_a_result(owl):
    Path("worktodo.txt").write_text(f"PRP={AID},1,2,2699,-1,99,0\n")
    run = owl("-user", "007", "-cpu", 'Zoë "[b]" %s', "-shift", 5, device=FaultyDevice())
    (result,) = results()
    written = datetime.strptime(result.pop("timestamp"), "%Y-%m-%d %H:%M:%S").replace(tzinfo=UTC)
    assert abs(datetime.now(UTC) - written) < timedelta(minutes=10)
    assert result == {
        "status": "C",
        "exponent": 2699,
        "worktype": "PRP-3",
        "res64": "52500f9a3dd786fc",
        "residue-type": 1,
        "res2048": f"{int(oracle.fermat(2699) % 2**2048):0512x}",
        "fft-length": FIRST_SIZE,
        "shift-count": 10,
        "errors": {"gerbicz": 0},
        "program": {"name": "owl", "version": __version__},
        "user": "007",
        "computer": 'Zoë "[b]" %s',
        "aid": AID,
    }
    assert Path("results.txt").read_text() in run.out


def test_leading_zeros_are_written_and_unknown_fields_are_not(owl):
    owl("-prp", 127)
    (result,) = results()
    assert (result["status"], result["res64"], result["res2048"]) == ("P", "0" * 15 + "1", "0" * 511 + "1")
    assert not {"aid", "user", "computer", "fft-length"} & result.keys()


def test_earlier_lines_stay_and_do_not_pass_for_this_result(owl):
    same = {"status": "C", "exponent": 101, "worktype": "PRP-3", "res64": oracle.hex64(oracle.fermat(101))}
    by_another = json.dumps(same | {"program": {"name": "other"}})
    differing = json.dumps(same | {"program": {"name": "owl"}, "res64": "0" * 16})
    old = f"{by_another}\r\n{differing}\n101\n".encode() + b'\xff{"exponent":101,"sta'
    Path("results.txt").write_bytes(old)
    owl("-prp", 101)
    content = Path("results.txt").read_bytes()
    assert content.startswith(old + b"\n")
    assert json.loads(content.removeprefix(old)).items() >= same.items()


def test_results_may_go_elsewhere(owl):
    owl("-prp", 101, "-results", "mine.txt")
    assert (len(results("mine.txt")), results()) == (1, [])


@pytest.mark.parametrize("path", ["missing/results.txt", "."])
def test_an_unusable_results_path_is_refused_before_any_work(owl, path):
    assert_refused(owl("-prp", 101, "-results", path), "results cannot be written")
    assert not Path("101").exists()


@pytest.mark.parametrize(("errors", "code"), [(0, "00000000"), (2, "00000020"), (99, "000000F0")])
def test_an_ll_run_with_errors_is_not_called_clean(errors, code):
    fields = fields_of(LlResult(101, False, 1, jacobi_errors=errors), aid=None, user=None, computer=None)
    assert fields["error-code"] == code


def test_errors_that_were_repaired_do_not_make_an_ll_run_suspect():
    fields = fields_of(LlResult(101, False, 1, errors=3), aid=None, user=None, computer=None)
    assert (fields["error-code"], fields["errors"]) == ("00000000", {"repaired": 3})
