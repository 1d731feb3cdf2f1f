"""Uses the extracted zip under Wine as a volunteer would. `test-in-wine` runs this, on Linux, once Wine is set up."""

import json
import os
import re
import subprocess
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from tests.conftest import PATIENCE_SECONDS, results, wait_until
from tests.display.terminal import lines_of
from tests.runner.primenet.kit import logged, starts, write_stand_in
from tests.runner.primenet.server import Inbox

pytestmark = pytest.mark.skipif("OWL_UNZIPPED" not in os.environ, reason="windows/test-in-wine runs these")

HOME = Path(os.environ.get("OWL_UNZIPPED", ""))
CHECKOUT = Path(__file__).parents[2]
OWL, PYTHON = HOME / "owl.exe", HOME / "python" / "python.exe"
LONG_TEST = 500009  # it is stopped, and never finished
SLOWEST_SECONDS = 900
_SHELL = 'trap "" HUP; stty cols 200 rows 200; exec wine "$@"'  # Wine's cmd leaves at Ctrl-C, and would hang up
# This starts owl as its scheduled task does: in pythonw, with no console and no standard streams.
AT_LOGIN = """
import pathlib, subprocess
from owl.cli.autostart import for_folder
python, *words = for_folder(pathlib.Path()).command
pythonw = pathlib.Path(python).with_name("pythonw.exe")
subprocess.check_call([pythonw, *words], cwd="/", creationflags=subprocess.DETACHED_PROCESS)
"""
CHILDREN = """
import uuid, gmpy2
from owl.gpu.opencl import builders, cache, devices
from owl.tasks.checking.jacobi import JacobiCheck
builders.count = lambda device: 1  # a CPU gets none
program = devices.choose_device(None), f"kernel void k{uuid.uuid4().hex}() {{}}", []
builders.start(*program)
builders._pools[program[0]].builds[cache.path_of(*program)].result()
print(JacobiCheck(gmpy2.mpz(4), 100003).verdict, cache.path_of(*program).exists())
"""


class Console:
    """A Windows program in a console of its own, which Wine shows on a pseudo-terminal."""

    def __init__(self, *command):
        self._terminal, theirs = os.openpty()
        self._output, self._read_lines = b"", 0
        words = ["setsid", "--ctty", "sh", "-c", _SHELL, "sh", *map(str, command)]
        self.process = subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def text(self):
        return "\n".join(lines_of(re.sub(r"\x1b\[\d*C", " ", self._output.decode(errors="replace"))))

    def wait_for(self, words):
        wait_until(lambda: words in self.text or "Press any key" in self.text or self.process.poll() is not None)
        assert words in self.text

    def answer(self, question, keys):
        self.wait_for(question)
        self.type(keys + "\r")

    def type(self, keys):
        os.write(self._terminal, keys.encode())

    def finish(self):
        return self.process.wait(PATIENCE_SECONDS)

    def _read(self):
        with suppress(OSError):
            while chunk := os.read(self._terminal, 4096):
                self._output += chunk


@pytest.fixture
def console():
    opened = []
    yield lambda *command: opened.append(Console(*command)) or opened[-1]
    for each in opened:
        print(each.text)
        each.process.kill()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A work folder whose name fits no code page."""
    (path := tmp_path / "Zoë & Łukasz, 素数").mkdir()
    monkeypatch.chdir(path)
    return path


def wine(*command, status=0):
    """Run a Windows program to its end, and return its output."""
    words, out = ["wine", *map(str, command)], subprocess.PIPE
    done = subprocess.run(
        words, stdin=subprocess.DEVNULL, stdout=out, stderr=subprocess.STDOUT, timeout=SLOWEST_SECONDS
    )
    assert done.returncode == status, done.stdout
    return done.stdout.decode("cp1252").replace("\r\n", "\n")


def in_windows(code):
    """Run Python code with `runner` as the process of this folder's owl."""
    pid = re.search(r"pid=(\d+)", json.loads(Path("owl-control.json").read_text())["owner"])[1]
    start = f"import psutil, sys; sys.path.append({str(CHECKOUT)!r}); from tests import signals"
    return wine(PYTHON, "-c", f"{start}; runner = psutil.Process({pid}); {code}")


def is_running(pid):
    return wine(PYTHON, "-c", f"import psutil; print(psutil.pid_exists({pid}))") == "True\n"


def wait_for_log(words, times=1):
    wait_until(lambda: logged().count(words) >= times)


def assert_saved_at_the_stop():
    assert "Stopped; the same command carries on" in logged()
    newest = max(Path(str(LONG_TEST)).glob("*.prp"))
    assert int(newest.stem.partition("-")[2]) == int(re.findall(r"OK +(\d+)", logged())[-1])


def test_the_zip_has_short_paths_and_overwrites_no_work_in_an_upgrade():
    with zipfile.ZipFile(*HOME.parent.glob("owl-*-windows.zip")) as archive:
        paths = archive.namelist()
    assert max(map(len, paths)) < 130  # half of what Windows allows, so the other half is the user's
    tops = {"Start owl.cmd", "Read me.txt", "owl.exe", "python", "docs", "README.md", "CHANGELOG.md"}
    assert {path.partition("/")[0] for path in paths} == tops


def test_without_a_driver_owl_says_to_install_one(monkeypatch):
    monkeypatch.setenv("WINEDLLOVERRIDES", "opencl,intelocl64=d", prepend=";")
    assert "install your GPU's OpenCL driver" in wine(OWL, "-bench", status=1)


def test_the_children_for_jacobi_and_for_kernels_find_their_modules():
    assert wine(PYTHON, "-c", CHILDREN) == "True True\n"


def test_a_double_click_inside_the_zip_says_to_extract_it():
    Path("Start owl.cmd").write_bytes((HOME / "Start owl.cmd").read_bytes())  # Explorer extracts only that file
    assert "Extract the whole zip" in wine("cmd", "/c", "Start owl.cmd")


def test_the_first_double_click_sets_up_and_works_until_ctrl_c(console, monkeypatch):
    monkeypatch.chdir(HOME)
    write_stand_in()
    window = console("cmd", "/c", "Start owl.cmd")
    window.answer("Your GIMPS user ID", "Zoë")
    window.answer("This computer's name", "garage")
    window.answer("Your copy of it, or none [autoprimenet.py]", "")
    window.answer("Add owl to the list", "")
    window.answer("A folder on another disk", "")
    window.answer("The cards to use", "")
    window.answer("The kind of work [", "first")
    window.answer("Start owl whenever you log in?", "yes")
    window.wait_for("through the scheduled task")
    wait_until(starts)
    Path("worktodo-0.add").write_text("PRP=1,2,11213,-1\n", newline="\r\n")
    window.wait_for("known Mersenne prime")
    wait_until(lambda: results("results-0.txt"))
    window.type("\x03")
    wait_for_log("Stopped")
    (result,) = results("results-0.txt")
    assert (result["status"], result["exponent"], result["user"]) == ("P", 11213, "Zoë")
    assert not is_running(*starts())
    assert "does not start at login" in wine(OWL, "-autostart", "off")


def test_each_kind_of_work_on_two_workers_with_a_notification():
    lines = "PRP=1,2,11213,-1", "Test=9941,99,1", "Pminus1=1,2,100043,-1,100,5000", "Factor=100043,20,24"
    Path("worktodo.txt").write_text("\n".join(lines), "utf-16", newline="\r\n")  # as PowerShell 5 writes it
    with Inbox() as inbox:
        wine(OWL, "-workers", 2, "-proof", 3, "-notify", inbox.url)
        assert inbox.has("9604129")
    found = {result["exponent"]: result for result in results()}
    assert (found[11213]["status"], found[9941]["status"]) == ("P", "P")
    assert "9604129" in found[100043]["factors"]
    wine(OWL, "-verify", r"proof\11213-3.proof")
    page = wine(OWL, "-status")
    assert r"Zoë & \u0141ukasz" in page
    assert re.search(r"9941 +LL +known prime", page)
    assert json.loads(wine(OWL, "-status", "-json"))


def test_a_pause_a_killed_worker_and_a_stop_without_a_console():
    Path("worktodo.txt").write_text(f"PRP=1,2,{LONG_TEST},-1,99,0\n")
    Path("config.txt").write_text("-block 100")
    at_login = ThreadPoolExecutor().submit(wine, PYTHON, "-c", AT_LOGIN)
    wait_for_log(" OK ")
    assert "owl is paused" in wine(OWL, "-pause")
    assert in_windows("print(runner.children())") == "[]\n"
    assert "owl is working" in wine(OWL, "-resume")
    wait_for_log("loaded")
    in_windows("runner.children()[0].kill()")
    wait_for_log("resumes in a new process")
    wait_for_log("loaded", times=2)
    assert "owl has stopped" in wine(OWL, "-stop")
    assert at_login.result(PATIENCE_SECONDS) == ""
    assert_saved_at_the_stop()


@pytest.mark.parametrize("event", ["Ctrl-C", "Ctrl-Break", "closing"])
def test_the_console_stops_owl_with_a_save(console, event):
    window = console(OWL, "-prp", LONG_TEST, "-block", 100)
    wait_until(lambda: re.search(r" (0\.[1-9]|[1-9]\.)\d+%.*us/it", window.text))  # some way past the first save
    if event == "Ctrl-C":
        window.type("\x03")
    else:
        in_windows(f"signals.send_to_all(runner.ppid(), {'SIGHUP' if event == 'closing' else 'SIGTERM'!r})")
    assert window.finish() == 0 or event == "closing"
    assert_saved_at_the_stop()
    assert "stops after a check and a save" in logged()
    assert "Traceback" not in window.text
