"""From rows without a single label to the export, by the command and a browser."""

import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browsing import answer, go_to, messages, shown_row
from PIL import Image
from playwright.sync_api import expect

LABELS_A_CLASS = 3


@pytest.fixture
def serve(open_tab, tmp_path, monkeypatch):
    """Runs the command in an empty folder, and returns the page of its link."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SEMIKERNEL_CACHE", str(tmp_path / "cache"))
    with ExitStack() as stack:

        def serve(line):
            command = [sys.executable, "-m", "semikernel", "serve", *line.split()]
            server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            stack.enter_context(server)
            stack.callback(server.terminate)
            links = (found[0] for line in server.stdout if (found := re.search(r"http\S+", line)))
            return open_tab(next(links, None) or pytest.fail("The command ended without a link."))

        yield serve


def label_and_export(page, truth):
    """Type each row's class until all classes have a few. Returns those rows and the table."""
    rows = []
    while min(np.sum(truth[rows] == name) for name in set(truth)) < LABELS_A_CLASS:
        rows.append(answer(page, f"{truth[shown_row(page)]}\n"))
    go_to(page, "Progress")
    page.get_by_role("button", name="Export").click()
    expect(page.locator(".written li")).to_have_count(3)
    (table,) = Path().glob("*_labeled.csv")
    return rows, pd.read_csv(table)


@pytest.mark.parametrize("blank", [["kind", "notes"], []], ids=["blank columns", "no target"])
def test_a_table(serve, blank):
    table, truth = messages(90)
    table.assign(**dict.fromkeys(blank)).to_csv("mail.csv", index=False)
    rows, exported = label_and_export(serve("mail.csv --target kind"), truth)
    pd.testing.assert_frame_equal(exported[list(table)], table)
    assert set(blank) <= set(exported)
    assert exported["kind_predicted"][rows].tolist() == truth[rows].tolist()
    assert np.mean(exported["kind_predicted"] == truth) > 0.9


def test_a_bare_folder_of_photos(serve, tmp_path):
    from tiny_models import save_image_model

    random, truth = np.random.default_rng(0), np.resize(["red", "blue"], 30)
    names = [f"photos/{number:02}.png" for number in range(len(truth))]
    Path("photos").mkdir()
    for name, color in zip(names, truth, strict=True):
        pixels = np.array(Image.new("RGB", (32, 32), color)) // 2
        Image.fromarray(pixels + random.integers(60, size=pixels.shape, dtype=np.uint8)).save(name)
    save_image_model(tmp_path / "network")
    rows, exported = label_and_export(serve("photos --embed --image-model network"), truth)
    assert exported["path"].tolist() == names
    assert exported["label_predicted"][rows].tolist() == truth[rows].tolist()
    assert np.mean(exported["label_predicted"] == truth) > 0.9
