"""owl with the real AutoPrimeNet and a mock server, from fetching work to credit."""

import hashlib
import subprocess
from pathlib import Path

import psutil
import pytest

from owl.runner.primenet import process
from tests import oracle, signals
from tests.conftest import finish, wait_until
from tests.runner.kit import aid_of, write_start
from tests.runner.primenet.kit import SCRIPT, is_running, logged, write_real
from tests.runner.primenet.server import Inbox, PrimeNet

QUICK = """
from owl.runner import dispatcher, notify
from owl.runner.primenet import supervisor, watch
dispatcher.WAIT_SECONDS = notify.POLL_SECONDS = supervisor.POLL_SECONDS = watch.POLL_SECONDS = 0.1
supervisor.FIRST_DELAY = watch.RESULT_SECONDS = 0.5
if sys.platform == "win32":  # under Wine, AutoPrimeNet notices no new proof
    watch.RESTART_SECONDS = 10
"""
OPTIONS = {"before": QUICK, "stdout": subprocess.DEVNULL}  # a full pipe would hold owl up


@pytest.fixture
def server(folder):
    with PrimeNet() as server:
        write_real(server)
        Path("config.txt").write_text('-primenet autoprimenet.py -user "al ice" -cpu "ga#ra;gé=" -proof 3\n', "utf-8")
        yield server
    assert not Path("escaped").exists()
    assert server.paths <= {"/v5server/", "/proof_upload/", "/proof_data/", "/proof_get_data/"}


def stop(running):
    family = psutil.Process(running.pid).children(recursive=True)
    signals.send(running.pid, "SIGTERM")
    status = finish(running).status
    wait_until(lambda: not any(is_running(each.pid) for each in family))
    assert status == 0


def test_from_fetching_to_credit(server, spawn, folder):
    (elsewhere := folder / "server").mkdir()
    cert_hash = write_start(1283, elsewhere)
    server.add_cert(aid_of(1), 1283, (elsewhere / "M1283.cert").read_bytes(), 50)
    server.add_prp(aid_of(2), 1277, bits=20, tests_saved=1.3)

    server.is_down = True
    running = spawn("-patchPrimenet", "on", "-B1", 10, "-B2", 100, **OPTIONS)
    wait_until(lambda: "AutoPrimeNet will be started again" in logged())
    assert "503 Server Error" in logged()
    server.is_down = False
    wait_until(lambda: len(server.results) == 3 and server.proofs and not [*Path("proof").iterdir()])

    found = {result["worktype"]: result for result in server.results}
    assert (found["Cert"]["aid"], found["Cert"]["sha3-hash"]) == (aid_of(1), cert_hash)
    assert (found["P-1"]["aid"], found["P-1"]["status"]) == (aid_of(2), "NF")
    assert (found["PRP-3"]["aid"], found["PRP-3"]["res64"]) == (aid_of(2), oracle.hex64(oracle.fermat(1277)))
    assert [hashlib.md5(proof).hexdigest() for proof in server.proofs.values()] == [found["PRP-3"]["proof"]["md5"]]
    assert server.registrations[0]["hg"] not in logged()
    assert {result["program"]["name"] for result in server.results} == {"owl"}
    registration = server.registrations[0]
    assert (registration["u"], registration["cn"], registration["a"].split(",")[1]) == ("al ice", "ga#ra;gé=", "owl")

    # The server fails while a result waits, and owl is killed meanwhile.
    server.is_down = True
    Path("worktodo.add").write_text(f"PRP={aid_of(3)},1,2,1289,-1,99,0\n")  # a file that AutoPrimeNet does not use
    wait_until(lambda: "AutoPrimeNet has not sent the PRP-3 result of 1289" in logged())
    running.kill()
    wait_until(lambda: not process.running_here(SCRIPT))
    server.is_down = False

    running = spawn("-work", "double", **OPTIONS)
    wait_until(lambda: len(server.proofs) == 2)
    stop(running)
    assert {result["exponent"] for result in server.results[3:]} == {1289}  # a kill may make it send one twice
    assert {each["g"] for each in server.registrations} == {registration["g"]}
    assert [*dict.fromkeys(options["w"] for options in server.options)] == ["150", "155"]
    assert [*Path().glob("*.lck")] == []


def test_a_stock_copy_and_a_refusal_are_both_told(server, spawn, owl):
    server.add_prp(aid_of(1), 1277)
    server.known_user = "ANONYMOUS"
    with Inbox() as inbox:
        running = spawn("-notify", inbox.url, "-proof", 0, **OPTIONS)
        for words in "-patchPrimenet on", "has not sent the PRP-3 result of 1277", "to ANONYMOUS, not to al ice":
            wait_until(lambda words=words: inbox.has(words))
            assert words in logged()
            assert words in owl("-status").out
        stop(running)
        assert server.results == []

        server.result_error = 47
        running = spawn("-notify", inbox.url, "-patchPrimenet", "on", **OPTIONS)
        wait_until(lambda: inbox.has("has refused the result of 1277"))
        stop(running)
    assert "has refused the result of 1277" in owl("-status").out
