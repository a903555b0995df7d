#!/usr/bin/env python3
"""Install semikernel into a virtual environment, then label an example or run the tests."""

import argparse
import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
EXAMPLE = [
    "label digits.csv --target digit -o labeled.csv --model digits.skm --report report.html",
    "predict digits.skm new.csv -o new_labeled.csv",
]


def install(folder, requirement):
    """Install into the environment in `folder`, made if need be, and return its Python."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(folder, with_pip=True)
    print(f"Installing {requirement} into {folder}", flush=True)
    pip = [python, "-m", "pip", "install", "--quiet", "--no-compile", "--editable", requirement]
    subprocess.run(pip, cwd=ROOT, check=True)
    return python


def example(environment):
    python, folder = install(environment, "."), ROOT / "examples" / "output"
    folder.mkdir(exist_ok=True)
    subprocess.run([python, ROOT / "examples" / "digits.py"], cwd=folder, check=True)
    for line in EXAMPLE:
        print(f"\n$ semikernel {line}", flush=True)
        subprocess.run([python, "-m", "semikernel", *shlex.split(line)], cwd=folder, check=True)
    print(f"\nThe files are in {folder}")


def test(environment):
    pytest = [install(environment, ".[dev]"), "-m", "pytest", "--quiet"]
    workers = ["--numprocesses=logical", "--maxprocesses=8", "--dist=loadfile"]
    # The workers fill the cores already.
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    subprocess.run([*pytest, *workers], cwd=ROOT, env=os.environ | threads, check=True)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (any Python may be the one that starts this)
        sys.exit("semikernel needs Python 3.11 or newer.")
    tasks = {"example": example, "test": test}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--venv", type=Path, default=ROOT / ".venv", help="default: .venv")
    options = parser.parse_args()
    try:
        tasks[options.task](options.venv.resolve())
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
