import random
from pathlib import Path

import pytest

from owl.gimps.worktodo import Worktodo
from owl.stop import Stop
from tests.conftest import assert_refused, results
from tests.faults import FaultyDevice

WORK = Path("worktodo.txt")
AID, OTHER_AID = "A" * 32, "B" * 32


def exponents_done():
    return [result["exponent"] for result in results()]


def meanwhile(action):
    """Return a device that calls `action`, in the role of another program, during its first step."""

    def fault(device, operation, value):
        if device.steps == 1:
            action()

    return FaultyDevice(fault)


def test_a_file_from_windows(owl):
    others = [b"\xef\xbb\xbf[Worker #1]\r\n", b"# caf\xe9\r\n\r\n", b"ECM2=1,2,1277,-1,50000 \r\n"]
    WORK.write_bytes(others[0] + b"  prp = n/a, 1,2,\xc2\xa0101 ,-1\r\n" + others[1] + others[2] + b"PRP=1,2,103,-1")
    assert owl().status == 0
    assert exponents_done() == [101, 103]
    assert WORK.read_bytes() == b"".join(others)


def test_a_byte_order_mark_before_a_task(owl):
    WORK.write_text("PRP=1,2,101,-1\n", encoding="utf-8-sig")
    owl()
    assert exponents_done() == [101]


def test_what_is_not_text_is_reported_and_left_alone(owl):
    content = b"PK\3\4\0\0PRP=1,2,101,-1\r\n"
    WORK.write_bytes(content)
    run = owl()
    assert_refused(run, "no line can be run")
    assert run.out.count("save the file as UTF-8") == 1
    assert WORK.read_bytes() == content


def test_lines_that_cannot_run_are_reported_once_and_stay(owl):
    bad = 'ECM2=1,2,1277,-1\nPRP=1,2,100,-1\nPRP=1,2,11,-1,"29"\nPRP=1,2,127,-1,99,0,5,1\n'
    WORK.write_text(f"# work\n{bad}101\n103\n")
    run = owl()
    assert run.status == 0
    assert run.out.count("Skipping") == 4
    assert all(f"line {number}, {line}:" in run.out for number, line in enumerate(bad.splitlines(), 2))
    assert exponents_done() == [101, 103]
    assert WORK.read_text() == f"# work\n{bad}"


def test_only_the_finished_line_goes(folder):
    chance = random.Random(1)
    for _ in range(100):
        ends = chance.choices([b"\n", b"\r\n"], k=6)
        lines = [b"#" + chance.randbytes(20).translate(None, b"\r\n") + end for end in ends]
        place = chance.randrange(7)
        WORK.write_bytes(b"".join([*lines[:place], b"PRP=127\n", *lines[place:]]))
        file = Worktodo(WORK, Stop())
        with file.held():
            file.rewrite({next(file.lines_of(127)): b""})
        assert WORK.read_bytes() == b"".join(lines)


def test_the_aid_comes_from_the_line_as_it_is_at_the_end(owl):
    WORK.write_text("PRP=1,2,101,-1\n")
    owl(device=meanwhile(lambda: WORK.write_text(f"# registered\nPRP={AID},1,2,101,-1,99,0\n")))
    assert [result["aid"] for result in results()] == [AID]
    assert WORK.read_text() == "# registered\n"


def test_of_two_lines_for_an_exponent_the_one_begun_goes(owl):
    mine, other = f"PRP={AID},101\n", f"PRP={OTHER_AID},101\n"
    WORK.write_text(mine)
    owl("-iters", 1000, device=meanwhile(lambda: WORK.write_text(other + mine)))
    assert [result["aid"] for result in results()] == [AID]
    assert WORK.read_text() == other


def test_the_result_is_written_even_if_the_line_was_taken_away(owl):
    WORK.write_text(f"PRP={AID},101\n")
    assert owl(device=meanwhile(WORK.unlink)).status == 0
    assert [result["aid"] for result in results()] == [AID]


@pytest.mark.parametrize("queued", [b"", b"101"])
def test_additions_go_to_the_end(owl, queued):
    if queued:
        WORK.write_bytes(queued)
    Path("worktodo.add").write_bytes(b"\xef\xbb\xbf# more\r\n103")
    owl()
    assert exponents_done() == ([101, 103] if queued else [103])
    assert WORK.read_bytes() == b"# more\r\n"
    assert not Path("worktodo.add").exists()


def test_additions_that_are_not_text_are_reported_once_and_left(owl):
    Path("worktodo.txt").write_text("101\n")
    Path("worktodo.add").write_bytes(b"PK\3\4\0\0\n103\n")
    assert owl().out.count("save the file as UTF-8") == 1
    assert (Path("worktodo.txt").read_text(), Path("worktodo.add").read_bytes()) == ("", b"PK\3\4\0\0\n103\n")


@pytest.mark.parametrize(("queued", "expected"), [("101\n103\n", "101\n103\n"), ("1103\n", "1103\n103\n")])
def test_additions_that_a_killed_owl_had_moved_are_not_queued_twice(folder, queued, expected):
    WORK.write_text(queued)
    Path("worktodo.add").write_text("103\n")
    file = Worktodo(WORK, Stop())
    with file.held():
        file.take_in_additions()
    assert WORK.read_text() == expected
