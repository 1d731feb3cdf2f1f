"""A stand-in for AutoPrimeNet, and a copy of the real one that can reach only loopback."""

import json
import os
import re
from pathlib import Path

import psutil
import pytest

SCRIPT = Path("autoprimenet.py")
VARIABLE = "OWL_AUTOPRIMENET"

# It notes each start in `starts`, prints the file `say`, and exits with the status in `exit` or else holds a lock.
STAND_IN = """\
import os, re, signal, sys, time
from pathlib import Path
RESULT_PATTERN = re.compile(r'"(?:first|second)"')
if Path("stubborn").exists():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Path("results-0.txt.lck").touch()
if Path("say").exists():
    print(Path("say").read_text("utf-8"), file=sys.stderr)
with open("starts", "a") as file:
    print(os.getpid(), file=file)
if Path("exit").exists():
    sys.exit(int(Path("exit").read_text()))
time.sleep(100)
"""

# This goes before the real script's own code. Its waits of minutes become fractions of a second.
_PRELUDE = """
import os, sys, time
def _loopback_only(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        host = arguments[1][0]
    elif event.startswith(("socket.getaddrinfo", "socket.gethostby")):
        host = arguments[0]
    else:
        return
    if host != "127.0.0.1":
        open("escaped", "a").write(repr(arguments))
        raise OSError("only loopback is allowed")
sys.addaudithook(_loopback_only)
for _name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[_name]
os.environ["no_proxy"] = "*"
time.sleep = lambda seconds, sleep=time.sleep: sleep(min(seconds / 100, 0.3))
"""


def write_stand_in(path=SCRIPT):
    path.write_text(STAND_IN)
    return path


def write_real(server):
    """Copy the real script into the folder, with every address replaced by the server's. Skip the test without it."""
    if not (found := os.environ.get(VARIABLE)):
        pytest.skip(f"{VARIABLE} does not name autoprimenet.py")
    source = re.sub(r"https?://[\w.-]+\.[a-z]+", f"http://{server.address}", Path(found).read_text("utf-8"))
    source = source.replace('"https"', '"http"')  # it forces that scheme on the address for a proof
    source, count = re.subn(r"(?m)^from __future__ .*\n", lambda line: line[0] + _PRELUDE, source)
    assert count == 1
    SCRIPT.write_text(source, "utf-8")


def starts():
    return [*map(int, Path("starts").read_text().split())] if Path("starts").exists() else []


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def result_line(p, **fields):
    result = {"status": "C", "exponent": p, "worktype": "PRP-3", "program": {"name": "owl", "version": "0"}} | fields
    return json.dumps(result) + "\n"


def logged():
    return "".join(path.read_text("utf-8") for path in sorted(Path().glob("gpuowl*.log")))
