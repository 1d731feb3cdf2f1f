"""Work and config files as Windows saves them and as web pages give them."""

import codecs
import random
from pathlib import Path

import pytest

from owl.cli import flags
from owl.gimps import worklines
from owl.storage import usertext
from tests import oracle
from tests.conftest import assert_refused, results
from tests.tasks.proof.kit import true_proof

WORK = Path("worktodo.txt")
AID = "0123456789ABCDEF" * 2
ENCODINGS = {
    "Notepad's UTF-8": lambda text: text.encode("utf-8-sig"),
    "ANSI": lambda text: text.encode("cp1252"),
    "PowerShell's >": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "Notepad's UTF-16 BE": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}
saved_by_each = pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)


def outcomes():
    return [(result["exponent"], result.get("res64"), result.get("b2")) for result in results()]


def expected(p):
    return p, oracle.hex64(oracle.fermat(p)), None


@saved_by_each
@pytest.mark.parametrize("name", ["worktodo.txt", "worktodo.txt.txt", "worktodo.add", "worktodo.add.txt"])
def test_a_work_file(owl, encode, name):
    lines = ["# café", f"PRP={AID},1,2,\xa01,009,\u20131", "B1=2, B2=2; PRP=1,2,101,-1,60,1", "PRP=1,2,11,-1,“23”"]
    Path(name).write_bytes(encode("\r\n".join(lines)))
    assert f"{name}: 3 tasks" in owl("-status").out
    assert owl().status == 0
    assert outcomes() == [expected(1009), (101, None, None), expected(101), expected(11)]
    assert results()[-1]["known-factors"] == ["23"]
    assert usertext.plain(WORK.read_bytes()) == "# café\r\n"
    assert Path(name).exists() == (name == WORK.name)


def test_programs_add_lines_to_one_file_each_in_its_own_encoding(folder):
    chance = random.Random(1)
    for _ in range(500):
        lines = chance.choices(["PRP=127\r\n", "# mine\r\n", "1277\n", "Test=107,60\n"], k=6)
        encodings = [chance.choice(["utf-8", "utf-16", "utf-16-le"]), *chance.choices(["utf-8", "utf-16-le"], k=5)]
        WORK.write_bytes(b"".join(map(str.encode, lines, encodings)))
        assert usertext.read(WORK, 1000).decode() == "".join(lines)


@pytest.mark.parametrize("line", ["PRP=107\n", "PRP=107\r\n"])
def test_a_line_that_autoprimenet_adds_to_a_utf_16_file(owl, line):
    WORK.write_bytes("# mine\r\n101\r\n".encode("utf-16") + line.encode())
    owl()
    assert (outcomes(), WORK.read_bytes()) == ([expected(101), expected(107)], b"# mine\r\n")


def test_utf_16_becomes_utf_8_with_all_its_letters(owl):
    WORK.write_text("# 上 Ċ é\nЖди\n101\n", "utf-16")
    owl()
    assert (outcomes(), WORK.read_text("utf-8")) == ([expected(101)], "# 上 Ċ é\nЖди\n")


def test_typography_that_powershell_appends_is_named_and_kept(owl):
    appended = "PRP=1,2,11,-1,“23”\r\n".encode("utf-16-le")
    WORK.write_bytes(b"101\r\n" + appended)
    assert "line 2, PRP=1,2,11,-1, 23: it is not plain text; save the file as UTF-8" in owl().out
    assert (outcomes(), WORK.read_bytes()) == ([expected(101)], appended)


def test_flags_that_powershell_appends(owl):
    Path("config.txt").write_bytes(b"-cpu box\r\n" + "-user zoë\r\n".encode("utf-16-le"))
    owl("-prp", 101)
    assert [(result["computer"], result["user"]) for result in results()] == [("box", "zoë")]


def test_a_file_that_is_not_text_is_refused_whole(owl):
    content = random.Random(1).randbytes(5000) + b"\n101\n"
    WORK.write_bytes(content)
    assert_refused(run := owl(), "worktodo.txt is not plain text")
    assert ("Skipping" in run.out, results(), WORK.read_bytes()) == (False, [], content)


def test_zeros_from_a_power_cut_spoil_no_other_line(owl):
    damaged = b"P\0\0\0\0\0,103\nP\0P=107\n"
    WORK.write_bytes(damaged + b"PRP=101\n")
    assert owl().out.count("not plain text") == 2
    assert (outcomes(), WORK.read_bytes()) == ([expected(101)], damaged)


@pytest.mark.parametrize(
    "exponent", ["1\u200b009", "1\u202f009", "1.009", "1'009", "\uff11\uff10\uff10\uff19", "01009"]
)
def test_a_line_goes_however_its_exponent_is_written(owl, exponent):
    WORK.write_bytes(f"PRP=1,2,{exponent},\u22121\n".encode())
    owl()
    assert (outcomes(), WORK.read_bytes()) == ([expected(1009)], b"")


@pytest.mark.parametrize(
    "form",
    [
        "{p}",
        "{p},77",
        f"PRP={AID},{{p}}",
        "PRP=N/A,1,2,{p},-1,77,1.3,3,1",
        "Test={p},77,0",
        "Factor={p},76,77",
        "B1={b},B2={b};Pfactor=1,2,{p},-1,77,1",
        "Cert=1,2,{p},-1,1000",
    ],
)
def test_marks_and_separators_change_no_meaning(form):
    chance, clean = random.Random(form), worklines.parse(form.format(p=148777061, b=10**6))
    for _ in range(200):
        separator = chance.choice([",", ".", " ", "\xa0", "\u2009", "\u2019", "_"])
        line = form.format(p=separator.join(["148", "777", "061"]), b=separator.join(["1", "000", "000"]))
        line = line.replace("-", chance.choice("-\u2010\u2011\u2012\u2013\u2014\u2212\uff0d"))
        place, mark = chance.randrange(len(line)), chance.choice("\u200b\u200c\u200d\u200f\u202a\u2060\ufeff\xad")
        assert worklines.parse(f"\xa0{line[:place]}{mark}{line[place:]}\u2003\r\n") == clean


@saved_by_each
@pytest.mark.parametrize("name", ["config.txt", "config.txt.txt"])
def test_a_config_file(owl, encode, name):
    Path(name).write_bytes(encode("# für\r\n\u2013user zoë\xa0-cpu “Ann\u2019s #2”\r\n-B1 1\xa0000 -B2=2,000  # it's"))
    assert owl("-pm1", 1277).status == 0
    (result,) = results()
    assert [result[field] for field in ("user", "computer", "b1", "b2")] == ["zoë", "Ann's #2", 1000, 2000]


@pytest.mark.parametrize("name", ["Ann\u2019s disk", "GIMPS \u2013 files", "\u30c7\u30fc\u30bf\uff11", "disk #2"])
def test_a_real_name_keeps_its_typography(owl, name):
    Path(name).mkdir()
    Path(name, "a\u2013b.proof").write_bytes(true_proof(103, 2))
    Path("config.txt").write_text(f'-tmpDir "{name}" -results="{name}/all\u2011results.txt"', "utf-8")
    WORK.write_text(f'101\nVerify="{name}/a\u2013b.proof" # theirs\n', "utf-8")
    assert (owl("-proof", 1).status, WORK.read_text()) == (0, "")
    assert [result["proof"]["power"] for result in results(Path(name, "all-results.txt"))] == [1]


def test_a_second_config_file_is_named(owl):
    Path("config.txt").write_text("-user ann")
    Path("config.txt.txt").write_text("-user bob")
    assert "config.txt.txt is ignored" in owl("-prp", 101).out
    assert results()[0]["user"] == "ann"


@pytest.mark.parametrize("exponent", ["M11213", "2^11213-1", "2^11213 \u2212 1", "11,213", "11213\u200b"])
def test_a_pasted_command(exponent):
    assert flags.parse(["\u2013prp", exponent]).prp == 11213
