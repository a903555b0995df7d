#!/usr/bin/env python3
"""Install semikernel into a virtual environment, then label an example or run the tests."""

import argparse
import os
import shlex
import subprocess
import sys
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
        # Unlike `venv.create`, the command links to Python. A copy of uv's does not start on macOS.
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    if not has_pip(python):
        sys.exit(
            f"The environment in {folder} is broken or has no pip. "
            "Delete that folder, or name another with --venv."
        )
    print(f"Installing {requirement} into {folder}", flush=True)
    pip = [python, "-m", "pip", "install", "--quiet", "--no-compile", "--editable", requirement]
    subprocess.run(pip, cwd=ROOT, check=True)
    return python


def has_pip(python):
    try:
        return not subprocess.run(
            [python, "-m", "pip", "--version"], capture_output=True
        ).returncode
    except OSError:
        return False


def example(environment):
    python, folder = install(environment, "."), ROOT / "examples" / "output"
    folder.mkdir(exist_ok=True)
    subprocess.run([python, ROOT / "examples" / "digits.py"], cwd=folder, check=True)
    for line in EXAMPLE:
        print(f"\n$ semikernel {line}", flush=True)
        subprocess.run([python, "-m", "semikernel", *shlex.split(line)], cwd=folder, check=True)
    serve = [python, "-m", "semikernel", "serve", folder / "digits.csv", "--target", "digit"]
    quoted = subprocess.list2cmdline if os.name == "nt" else shlex.join
    print(f"\nThe files are in {folder}")
    print(f"To label more rows in your browser, run:\n{quoted(map(str, serve))}")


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
