"""The command line as a real process."""

import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest

import semikernel as sk
from semikernel.io.tables.formats.delimited import CHUNK_CHARACTERS

#: The modules that only extras install.
EXTRAS = ["av", "dask", "distributed", "huggingface_hub", "skimage", "torch", "transformers"]


def start(line, folder, **options):
    return psutil.Popen(
        [sys.executable, "-m", "semikernel", *line.split()],
        cwd=folder,
        stderr=subprocess.PIPE,
        # A test run in the background would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        **options,
    )


def random_table(n):
    table = pd.DataFrame(np.random.default_rng(0).random((n, 20), np.float32)).add_prefix("x")
    return table.assign(kind=(table["x0"][:40] > 0.5).astype(str))


def test_help_imports_no_numerical_stack():
    command = [sys.executable, "-X", "importtime", "-m", "semikernel", "label", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--min-confidence" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "sklearn"}


def test_the_main_job_imports_no_extra(tmp_path):
    random_table(100).to_csv(tmp_path / "t.csv", index=False)
    line = "label t.csv --target kind --model m.skm --report r.html"
    with start(line, tmp_path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}) as process:
        log = process.communicate()[1].decode()
    assert process.returncode == 0, log[-500:]
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "sklearn" in imported
    assert imported.isdisjoint(EXTRAS)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_interruption_leaves_no_partial_file(tmp_path, stop):
    sk.save(sk.KernelCentroid().fit(np.eye(2), [0, 1]), tmp_path / "m.skm")
    with start("predict m.skm - -o out.csv", tmp_path, stdin=subprocess.PIPE) as process:
        # This returns once the command is reading, which it does with its output open.
        process.stdin.write(b"a,b\n" + b"1,0\n" * (CHUNK_CHARACTERS // 8))
        process.stdin.flush()
        assert len(list(tmp_path.iterdir())) == 2
        process.send_signal(stop)
        assert process.wait() == 130
        assert process.stderr.read() == b""
    assert [path.name for path in tmp_path.iterdir()] == ["m.skm"]


#: The command line, which presses Ctrl-C on itself once a worker thread runs inside a fit.
INTERRUPTED_FIT = """
import signal, sys, threading
from semikernel import SemiKernelClassifier
from semikernel.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)
fit, armed = SemiKernelClassifier.fit, threading.Semaphore(0)
SemiKernelClassifier.fit = lambda *args, **options: armed.release() or fit(*args, **options)
main_thread = threading.get_ident()
threading.setprofile(
    lambda *_: armed.acquire(blocking=False) and signal.pthread_kill(main_thread, signal.SIGINT)
)
main()
"""


def test_interruption_ends_a_fit_and_its_threads(tmp_path):
    random_table(30_000).to_parquet(tmp_path / "t.parquet")
    threads = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    command = [sys.executable, "-c", INTERRUPTED_FIT, "label", "t.parquet", "-t", "kind"]
    result = subprocess.run(command, cwd=tmp_path, env=threads, capture_output=True)
    assert (result.returncode, result.stderr) == (130, b"")
    assert [path.name for path in tmp_path.iterdir()] == ["t.parquet"]


def test_predict_loads_its_model_afresh_and_imports_nothing_for_fitting(tmp_path):
    table = random_table(100)
    table.to_csv(tmp_path / "t.csv", index=False)
    sk.save(sk.SemiKernelClassifier().fit(table.iloc[:, :-1], table["kind"]), tmp_path / "m.skm")
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    with start("predict m.skm t.csv", tmp_path, env=environment) as process:
        log = process.communicate()[1].decode()
    assert process.returncode == 0, log[-500:]
    assert "sklearn.base" in log
    for unused in "scipy.stats._", "sklearn.cluster", "sklearn.metrics", "sklearn.tree":
        assert unused not in log
