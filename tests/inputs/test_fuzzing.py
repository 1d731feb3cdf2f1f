"""Each file is read rightly or refused with its cause. Any other exception fails the test."""

import json
import tracemalloc
import zlib
from pathlib import Path

import pytest
from gmpy2 import mpz

from owl.cli import flags
from owl.errors import OwlError
from owl.gimps import proofs, resultsfile, worklines
from owl.gimps.assignments import TfAssignment
from owl.gimps.history import History
from owl.gimps.residues import Residues
from owl.gimps.savefiles import LlSavefiles, Savefiles
from owl.gimps.worktodo import Worktodo
from owl.gpu.tuning import store
from owl.gpu.tuning.choice import Choice, read_choice
from owl.stop import Stop
from owl.storage import usertext
from owl.tasks.cert import run as cert
from owl.tasks.pm1 import state as pm1
from owl.tasks.tf.goals import goals
from tests import oracle
from tests.conftest import results
from tests.inputs.damage import spoilt, with_each_field_wrong
from tests.oracle import DATA

FILE = Path("file")
P = 127
WORK = [
    b'PRP=0123456789ABCDEF0123456789ABCDEF,1,2,2699,-1,60,1.3,3,5,"5399,307687"\r\n',
    b"B1=1000,B2=3e4;Test=N/A,11213,60,0 # soon\n",
    b"Pminus1=1,2,1409,-1,100,20000,40,200\nPfactor=1409,40,1\n",
    b"Cert=1,2,127,-1,1000\nVerify=a.proof\n",
    b"Factor=148777061,76,77\n127,60",
    "PRP=1,2,127,-1\r\nFactor=127,20\r\n".encode("utf-16"),
]

pytestmark = pytest.mark.usefixtures("folder")


def outcome(read, *arguments):
    """Return what is read, or None if it is refused."""
    try:
        return read(*arguments)
    except OwlError as refusal:
        assert str(refusal).isprintable()
        return None


def put(path, content):
    path.unlink(missing_ok=True)  # to overwrite it would wait for the disk
    path.write_bytes(content)


def loaded(read, content, path=FILE):
    put(path, content)
    return outcome(read, path)


def words(value):
    return int(value).to_bytes(16, "little")


def checkpoint(document, body):
    rest = json.dumps(document).encode() + b"\n" + body
    return b"OWL CHECKPOINT 1 %08x\n" % zlib.crc32(rest) + rest


def test_each_line_of_a_work_file_that_can_be_run_is_found_again_and_removed(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    for content in spoilt(WORK, 600):
        put(FILE, content)
        file = Worktodo(FILE, Stop())
        with file.held():
            lines = file.content.splitlines(keepends=True)
            others = [line for line in lines if not outcome(worklines.parse, usertext.plain(line.strip()))]
            while line := next(file.lines(), None):
                file.rewrite(
                    {
                        next(
                            found
                            for found in file.lines_of(line.assignment.exponent)
                            if found.assignment == line.assignment
                        ): b""
                    }
                )
            assert file.content == b"".join(others)


def test_config():
    samples = [
        b'-user ann -cpu "old box" # why\n-B1 1e6 -rB2 30\n',
        b"-use NO_ASM,PAD=0 -d 0,1 -maxAlloc 8G -block 200",
    ]
    for content in spoilt(samples, 400):
        if config := loaded(flags.read_config, content):
            settings = flags.combine([config]).settings
            assert settings.block is None or 10 <= settings.block <= 100_000


def test_a_savefile_that_loads_has_its_own_residue():
    x = oracle.check(P, 100, 10)
    ll = b"OWL LL 13 N=1*2^127-1 k=100 time=1.5\n" + zlib.crc32(words(x)).to_bytes(4, "little") + words(x)
    for content in spoilt([oracle.savefile(P, 100, 10), ll], 3000):
        if state := loaded(Savefiles(Path(), P).load, content):
            assert state.check == x and state.k < P and state.k % state.block == 0
        if state := loaded(LlSavefiles(Path(), P).load, content):
            assert state.residue == x and state.k < P - 2


def test_the_savefiles_of_other_programs():
    for sample in DATA.glob("savefiles/*.bin"):
        header = sample.read_bytes().split(b"\n")[0].decode().replace("*2^", " ").replace("-1 ", " ").replace("E=", "")
        p = max(int(word) for word in header.split()[3:5] if word.isdigit())
        files = (LlSavefiles if "LL" in header else Savefiles)(Path(), p)
        assert loaded(files.load, sample.read_bytes())
        for content in spoilt([sample.read_bytes()], 200):
            state = loaded(files.load, content)
            assert state is None or state.k < p


def test_a_proof_that_loads_is_all_of_its_file():
    sample = b"PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER=2\nNUMBER=M127\n" + b"".join(
        words(oracle.x(P, k)) for k in (7, 8, 9)
    )
    for content in spoilt([sample], 2000):
        if proof := loaded(proofs.load, content):
            assert content.endswith(b"".join(proof.parts()[1:])) and (proof.exponent, proof.power) == (P, 2)


def test_proof_residues_and_start_files():
    x, residues = oracle.x(P, 64), Residues(P, Path())
    residues.save(64, x)
    for content in spoilt([residues.path(64).read_bytes(), words(x)], 1000):
        assert loaded(lambda path: residues.load(64), content, residues.path(64)) in (None, x)
        start = loaded(lambda path: cert.read_start(path, P), content)
        assert start is None or (words(start) == content and 0 < start < oracle.modulus(P))


def test_a_cert_comes_out_right_whatever_its_checkpoint_holds_under_a_valid_crc(owl):
    def run(*flags):
        Path("M127.cert").write_bytes(words(5))
        Path("worktodo.txt").write_text("Cert=1,2,127,-1,100")
        Path("results.txt").write_text("")
        assert owl(*flags).status == 0
        return results()[0]["sha3-hash"]

    m = oracle.modulus(P)
    fields = {"exponent": P, "k": 20, "block": 10, "res64": pow(5, 2**20, int(m)) % 2**64, "errors": 0, "seconds": 1.0}
    valid = {"kind": "cert", "exponent": P, "fields": fields, "residues": ["check"]}
    body, files = words(pow(5, 1 + 2**10, m)), cert.checkpoints(Path("127"), P)
    expected = run()
    contents = [checkpoint(document, body) for document in with_each_field_wrong(valid)]
    contents += [
        checkpoint(valid | {"fields": fields | {"res64": 0}}, other) for other in (words(0), words(m), body[1:])
    ]
    for content in contents:
        if (state := loaded(files.load, content)) and state.k not in (0, 2**31):
            files.folder.mkdir(exist_ok=True)
            files.path(1).write_bytes(content)
            assert run() == expected


@pytest.mark.parametrize("sample", sorted(DATA.glob("pm1/*/*.pm1")), ids=lambda path: path.parent.name)
def test_p_minus_1_ends_whatever_its_checkpoint_holds_under_a_valid_crc(owl, sample):
    _, line, body = sample.read_bytes().split(b"\n", 2)
    files = pm1.savefiles(Path("1409"), 1409)
    files.folder.mkdir()
    for document in with_each_field_wrong(json.loads(line)):
        state = loaded(files.load, checkpoint(document, body), files.path(1))
        if state and max(state.words, state.errors) < 2**31:
            assert isinstance(state.x, mpz)
            assert owl("-pm1", 1409, "-B1", 100, "-B2", 300).status == 0
            files.remove()
            files.folder.mkdir(exist_ok=True)
    assert all(pow(2, 1409, int(factor)) == 1 for result in results() for factor in result.get("factors", []))


def test_trial_factoring_takes_no_false_factor_or_place_from_a_checkpoint():
    (goal,) = goals(TfAssignment(100237, None, 19, 20))
    fields = {"bits": 20, "classes": 5, "within": 0, "factors": [601423], "errors": 0, "pace": 0.1}
    valid = {"kind": "tf20", "exponent": 100237, "fields": fields, "residues": []}
    load = goal.checkpoints(Path()).load
    assert loaded(load, checkpoint(valid, b"")).factors == (601423,)
    for document in with_each_field_wrong(valid):
        if place := loaded(load, checkpoint(document, b"")):
            assert place.factors in ((), (601423,)) and place.bits == 20 and place.classes in range(960)


def test_results_and_the_status_file(owl):
    result = {"status": "F", "exponent": P, "worktype": "TF", "factors": ["7"], "errors": {"gerbicz": 1}, "aid": "A"}
    result["program"] = {"name": "owl"}
    lines = [json.dumps(wrong).encode() for wrong in with_each_field_wrong(result)]
    lines += spoilt([json.dumps(result).encode()], 200)
    status = json.loads((DATA / "status" / "format-1.json").read_text()) | {"written": 10**12}
    statuses = [json.dumps(wrong).encode() for wrong in with_each_field_wrong(status)]
    for n, content in enumerate(statuses):
        put(Path("owl-status.json"), content)
        put(Path("results.txt"), b"\n".join(lines[n :: len(statuses)]))
        run = owl("-status")
        assert run.status == 0 and run.out.replace("\n", "").isprintable()
    Path("results.txt").write_bytes(before := b"\n".join(lines))
    assert all(str(found["exponent"]) == str(P) for found in History([Path("results.txt")]).results(P))
    oracle.write_savefile(Path(), P, P // 10 * 10, 10)  # it has no record, so -cleanup looks for its result
    assert owl("-cleanup", "-iters", 0, "-prp", 107).status == 0
    new = Path("results.txt"), [result | {"exponent": 131}], "ticket"
    assert resultsfile.not_arrived(*new) == new[1]
    resultsfile.append(*new, Stop())
    assert resultsfile.not_arrived(*new) == []
    assert Path("results.txt").read_bytes().startswith(before + b"\n{")


def test_tuning_files(folder, monkeypatch):
    monkeypatch.setenv(store.FOLDER_VARIABLE, str(folder))
    sample = (DATA / "tuning" / "format-1.json").read_bytes()
    key = store.Key("8M", json.loads(sample)["for"])
    store.write(key, {})
    (path,) = folder.glob("*.json")
    for content in [
        *spoilt([sample], 500),
        *(json.dumps(d).encode() for d in with_each_field_wrong(json.loads(sample))),
    ]:
        put(path, content)
        assert isinstance(store.read(key, lambda entry: read_choice(entry, float(entry["effort"]))), Choice | None)


@pytest.mark.parametrize(
    ("head", "read"),
    [
        (b"", flags.read_config),
        (b"", lambda path: Worktodo(path, Stop()).may_have_urgent_lines()),
        (b"OWL PRP 12 1199999993 0 1000 0 0 0\n", Savefiles(Path(), P).load),
        (b"OWL LL 13 N=1*2^1199999993-1 k=1 time=0\n", LlSavefiles(Path(), P).load),
        (b"OWL CHECKPOINT 1 00000000\n{}\n", cert.checkpoints(Path(), P).load),
        (b"PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER=16\nNUMBER=M1199999993\n", proofs.load),
        (b"PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER=999999999\nNUMBER=M127\n", proofs.load),
        (b"PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER=1\nNUMBER=M" + b"9" * 3000 + b"\n", proofs.load),
        (b"", lambda path: cert.read_start(path, 1199999993)),
    ],
)
def test_a_huge_file_or_claim_is_refused_without_being_read(head, read):
    with FILE.open("wb") as file:
        file.write(head)
        file.truncate(2**28)
    tracemalloc.start()
    try:
        with pytest.raises(OwlError):
            read(FILE)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()
