import json
import shlex
from dataclasses import dataclass

import pytest

from semikernel.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The one line with which the command failed."""
        (line,) = (line for line in self.err.splitlines() if not line.startswith("Note: "))
        assert self.status != 0
        assert line.startswith("Error: ")
        return line


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in this process, with `tmp_path` as the working folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return Result(stop.value.code or 0, *capsys.readouterr())

    return run
