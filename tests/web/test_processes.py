"""The server and its worker, as started from a user's own script."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
import uvicorn

from semikernel import LabelingLoop, web
from semikernel.web.labeling.worker import WorkerError, WorkerProcess

UNGUARDED = """
import operator, os, sys, time
for name in "nice", "setpriority", "fork", "setsid":  # as on Windows
    vars(os).pop(name, None)
from semikernel.web.labeling.worker import WorkerProcess

class OwnClass:
    def pid(self):
        return os.getpid()
    def fit(self):
        print("fitting", flush=True)
        time.sleep(600)

print("the script runs", flush=True)
worker = WorkerProcess(OwnClass())
print(worker.run(operator.methodcaller("pid")), flush=True)
if sys.argv[1] == "killed":
    worker.run(operator.methodcaller("fit"))
"""

NESTED = """
import asyncio, nest_asyncio, numpy, urllib.request, uvicorn.server
nest_asyncio.apply()
uvicorn.server.asyncio_run = asyncio.run  # as uvicorn has it from Python 3.12
import semikernel
with semikernel.LabelingLoop(numpy.eye(4)).serve(wait=False) as page:
    origin = {"Origin": page.url.rsplit("/", 2)[0]}
    about = urllib.request.Request(page.url + "api/about", b"{}", origin)
    assert b'"rows":4' in urllib.request.urlopen(about).read()
"""


@pytest.mark.parametrize("ending", ["killed", "forgets to close"])
def test_a_script_runs_once_and_leaves_no_process(tmp_path, ending):
    (tmp_path / "script.py").write_text(UNGUARDED)
    (folder := tmp_path / "data").mkdir()
    (folder / "random.py").write_text("print('a file in the working folder runs')")
    line = [sys.executable, tmp_path / "script.py", ending]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(line, cwd=folder, text=True, **pipes) as script:
        assert script.stdout.readline() == "the script runs\n"
        pid = int(script.stdout.readline())
        if ending == "killed":
            assert script.stdout.readline() == "fitting\n"
            script.kill()
        assert script.stdout.read() == ""  # it ends once no process holds the output
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)


@pytest.mark.skipif(os.name != "posix", reason="sends Ctrl-C to one process")
def test_the_copy_can_be_changed_and_outlasts_a_failure_and_ctrl_c():
    worker = WorkerProcess(np.zeros(100_000))
    worker.run(np.ndarray.fill, 2)
    with pytest.raises(WorkerError, match="ValueError"):
        worker.run(np.reshape, 7)
    os.kill(worker._process.pid, signal.SIGINT)
    assert worker.run(np.sum) == 200_000
    worker.interrupt()
    with pytest.raises(WorkerError, match="process ended"):
        worker.run(np.sum)
    assert not worker.is_alive
    worker.close()


def test_the_link_works_after_nest_asyncio(tmp_path):
    pytest.importorskip("nest_asyncio")
    subprocess.run([sys.executable, "-c", NESTED], cwd=tmp_path, check=True)


def test_a_server_that_cannot_start_gives_no_link(tmp_path, monkeypatch):
    monkeypatch.setattr(uvicorn.Server, "startup", None)
    with pytest.raises(RuntimeError, match="server cannot start"):
        web.serve(LabelingLoop(np.eye(4), store=tmp_path / "rows.labels"), wait=False)


def test_a_misspelt_option_of_the_export_is_refused_before_the_page_opens(tmp_path):
    loop = LabelingLoop(np.eye(4), store=tmp_path / "rows.labels")
    with pytest.raises(TypeError, match="probabilites"):
        loop.serve(wait=False, probabilites=True)
