"""`semikernel serve` as a process of its own, installed from a wheel."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from urllib.parse import urlsplit

import psutil
import pytest
from browsing import answer, messages, shown_row
from playwright.sync_api import expect
from sklearn.datasets import load_digits

import semikernel as sk
from semikernel.cli import main

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, cwd=ROOT, check=True)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*install, f"--target={folder / 'site'}", *folder.glob("*.whl")], check=True)
    return folder / "site"


@pytest.fixture
def start(installed, tmp_path):
    """Starts the command, and returns its process and its link."""
    messages()[0].to_csv(tmp_path / "mail.csv", index=False)
    processes = []

    def start():
        process = psutil.Popen(
            [sys.executable, "-m", "semikernel", "serve", "mail.csv", "--target", "kind"],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(installed)},
            stdout=subprocess.PIPE,
            text=True,
            # A test run in the background would pass on its deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )
        processes.append(process)
        return process, next(m[0] for line in process.stdout if (m := re.search(r"http\S+", line)))

    yield start
    for process in processes:
        with process:
            if process.poll() is None:
                process.kill()


def worker_of(server):
    (worker,) = (child for child in server.children() if "--process-name" in child.cmdline())
    return worker


@pytest.mark.skipif(not psutil.LINUX, reason="limits the size of another process's files")
def test_nothing_is_lost_to_a_full_disk_or_a_killed_server(start, open_tab, tmp_path):
    before = (tmp_path / "mail.csv").read_bytes()
    server, link = start()
    page = open_tab(link)
    given = {answer(page, f"{name}\n"): name for name in ("first", "second")}

    unlimited = server.rlimit(psutil.RLIMIT_FSIZE)
    server.rlimit(psutil.RLIMIT_FSIZE, (1, unlimited[1]))
    row = shown_row(page)
    page.keyboard.type("third\n")
    expect(page.get_by_role("alert")).to_contain_text("Your last change was not saved")
    expect(page.locator(".saving")).to_have_text("Not saved")
    assert shown_row(page) == row
    assert page.locator(".recent li").count() == 2
    server.rlimit(psutil.RLIMIT_FSIZE, unlimited)
    given[answer(page, "third\n")] = "third"
    expect(page.get_by_role("alert")).to_be_hidden()

    worker_of(server).kill()
    given[answer(page, "first\n")] = "first"
    expect(page.locator(".side .activity")).to_contain_text(re.compile("up to date|could not"))
    given[answer(page, "second\n")] = "second"
    expect(page.locator(".side .activity")).to_have_text("The model is up to date")

    worker = worker_of(server)
    server.kill()
    with suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:  # it must not outlive its server
            page.wait_for_timeout(20)
    row = shown_row(page)
    page.keyboard.type("first\n")
    expect(page.get_by_role("alert")).to_contain_text("nothing more can be saved")
    assert shown_row(page) == row

    server, link = start()
    expect(open_tab(link).locator(".side")).to_contain_text("5 labels, 3 classes")
    server.send_signal(signal.SIGINT)
    assert server.wait() == 0
    loop = sk.LabelingLoop.from_file(
        tmp_path / "mail.csv", "kind", labels=tmp_path / "mail.kind.labels"
    )
    assert {row: loop.labels.y[row] for row in loop.labels.order} == given
    assert (tmp_path / "mail.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("missing.csv", "missing.csv"),
        ("missing.jpg", "missing.jpg"),
        ("mail.csv -t kind -o mail.csv", "is an input"),
        ("mail.csv -t kind --store mail.csv", "is not a label store"),
        ("mail.csv -t kind -o -", "--output"),
        ("- -t kind", "--store"),
        (".", "--embed"),
        ("mail.csv --frames", "is no video"),
        ("broken.gif", "broken.gif is"),
    ],
)
def test_mistakes_are_named_before_the_page_opens(line, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    messages()[0].to_csv("mail.csv", index=False)
    Path("broken.gif").write_text("no picture")
    with pytest.raises(SystemExit, match="1"):
        main(["serve", *line.split()])
    assert message in capsys.readouterr().err


def test_a_notebook_shows_the_page_and_a_second_run_replaces_it(open_tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    loop = sk.LabelingLoop(load_digits().data[:200])
    first = loop.serve()
    with loop.serve(port=urlsplit(first.url).port) as server:
        Path("notebook.html").write_text(server._repr_html_(), encoding="utf-8")
        page = open_tab(Path("notebook.html").resolve().as_uri(), may_load=server.url)
        cell = page.frame_locator("iframe")
        cell.get_by_role("img", name="Picture of row").click()
        row = int(cell.locator(".subject[data-seen=true]").get_attribute("data-row"))
        page.keyboard.type("7\n")
        expect(cell.locator(".recent li")).to_have_count(1)
    assert loop.labels.y[row] == 7
    assert loop.store.path == tmp_path / "rows.labels"
