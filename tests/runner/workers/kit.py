"""Puts a fault into every process that owl starts."""

import os
from contextlib import suppress

import psutil

# Python runs this at the start of every process. `fault` is run before each squaring of a tiny test.
SITECUSTOMIZE = """
import multiprocessing, os, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # as on Windows, where a process inherits no such setting
from owl.errors import *
from owl.arithmetic.exact import ExactEngine
square = ExactEngine.square
def faulty(engine, *arguments, **constants):
    worker = int(multiprocessing.current_process().name[-1]) - 1  # and more, for a process that replaces another
    {fault}
    square(engine, *arguments, **constants)
ExactEngine.square = faulty
"""


def install_fault(fault, site, monkeypatch, more=""):
    (site / "sitecustomize.py").write_text(SITECUSTOMIZE.format(fault=fault) + more)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
