import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "quickstart.py"


@pytest.mark.skipif(os.name == "nt", reason="The broken Python is a shell script.")
def test_a_broken_environment_is_named(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").write_text("#!/bin/sh\nexit 134\n")
    (tmp_path / "bin/python").chmod(0o755)
    command = [sys.executable, SCRIPT, "example", "--venv", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert f"{tmp_path} is broken" in result.stderr
