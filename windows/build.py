"""Builds the zip for Windows: a folder with owl, its packages and a Python of its own. It runs on any system.

    pip install '.[windows]' && python -m windows.build

It needs `micromamba` on the path, which fetches Python from conda-forge."""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from importlib.resources import files
from pathlib import Path

import typer

from owl import __version__

PYTHON = "3.14"
HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent

# Parts of conda-forge's Python that owl has no use for. Windows 10 and later have their own ucrtbase.dll.
_UNUSED = "*.pdb", "api-ms-*", "ucrtbase.dll", "_test*", "instrumented", "__pycache__", "site-packages"
_UNUSED_MODULES = "test", "idlelib", "ensurepip", "turtledemo", "tkinter", "_tkinter.pyd", "tcl*.dll", "tk*.dll"


def main(out: Path = CHECKOUT / "dist") -> None:
    """Write owl-VERSION-windows.zip into the folder OUT. It has no top folder, as Windows makes one to extract it."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "owl")
        add_python(folder, Path(scratch, "conda"))
        add_packages(folder / "python" / "Lib" / "site-packages")
        add_launcher(folder / "owl.exe")
        for name in "Start owl.cmd", "Read me.txt":
            (folder / name).write_text((HERE / name).read_text(), newline="\r\n")
        shutil.copytree(CHECKOUT / "docs", folder / "docs", ignore=shutil.ignore_patterns("__pycache__"))
        for name in "README.md", "CHANGELOG.md":
            shutil.copy(CHECKOUT / name, folder)
        print(shutil.make_archive(str(out / f"owl-{__version__}-windows"), "zip", folder))


def add_python(folder: Path, prefix: Path) -> None:
    """Fetch Python into `prefix`, and copy what it needs to run, and its licences, to `folder`/python."""
    create = ["micromamba", "create", "-q", "-y", "-p", str(prefix), "--platform", "win-64"]
    command = [*create, "--override-channels", "-c", "conda-forge", f"python={PYTHON}"]
    subprocess.run(command, env=os.environ | {"CONDA_OVERRIDE_WIN": "10"}, check=True)
    python, unused = folder / "python", shutil.ignore_patterns(*_UNUSED, *_UNUSED_MODULES)
    for name in "Lib", "DLLs":
        shutil.copytree(prefix / name, python / name, ignore=unused)
    # Beside python.exe, Windows finds the libraries without the PATH that conda would set.
    for path in [*prefix.glob("python*.exe"), *prefix.glob("*.dll"), *prefix.glob("Library/bin/*.dll")]:
        if not unused(path.parent, [path.name]):
            shutil.copy(path, python)
    # With this file, Python ignores the registry, PYTHONPATH and the user's own packages.
    (python / f"python{PYTHON.replace('.', '')}._pth").write_text("DLLs\nLib\nLib/site-packages\nimport site\n")
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if (licences := Path(package["extracted_package_dir"], "info", "licenses")).is_dir():
            shutil.copytree(licences, python / "licences" / package["name"])


def add_packages(site_packages: Path) -> None:
    """Install owl and its dependencies, as Windows would choose them."""
    install = [sys.executable, "-m", "uv", "pip", "install", "-q", "--link-mode", "copy"]
    windows = ["--python-platform", "windows", "--python-version", PYTHON, "--python", sys.executable]
    subprocess.run(
        [*install, *windows, "--target", str(site_packages), "--refresh-package", "owl-mersenne", str(CHECKOUT)],
        check=True,
    )
    shutil.rmtree(site_packages / "bin", ignore_errors=True)  # scripts for the system that builds
    for path in site_packages.glob("*.dist-info/direct_url.json"):  # it names the folder of this checkout
        path.unlink()


def add_launcher(path: Path) -> None:
    """Write owl.exe as pip would, but with a path to Python that holds wherever the folder is moved."""
    script = io.BytesIO()
    with zipfile.ZipFile(script, "w") as archive:
        archive.write(CHECKOUT / "owl" / "__main__.py", "__main__.py")
    launcher = files("distlib").joinpath("t64.exe").read_bytes()
    path.write_bytes(launcher + b"#!<launcher_dir>\\python\\python.exe\n" + script.getvalue())


if __name__ == "__main__":
    typer.run(main)
