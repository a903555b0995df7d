"""The command line as a real process."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import semikernel as sk
from semikernel.io.tables.delimited import CHUNK_CHARACTERS


def test_help_imports_no_numerical_stack():
    command = [sys.executable, "-X", "importtime", "-m", "semikernel", "label", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--min-confidence" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "sklearn"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_interruption_leaves_no_partial_file(tmp_path, stop):
    sk.save(sk.KernelCentroid().fit(np.eye(2), [0, 1]), tmp_path / "m.skm")
    command = [sys.executable, "-m", "semikernel", "predict", "m.skm", "-", "-o", "out.csv"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A test run in the background would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        # This returns once the command is reading, which it does with its output open.
        process.stdin.write(b"a,b\n" + b"1,0\n" * (CHUNK_CHARACTERS // 8))
        process.stdin.flush()
        assert len(list(tmp_path.iterdir())) == 2
        process.send_signal(stop)
        assert process.wait() == 130
        assert process.stderr.read() == b""
    assert [path.name for path in tmp_path.iterdir()] == ["m.skm"]
