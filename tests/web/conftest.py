from pathlib import Path

import numpy as np
import pytest
from browsers import PATIENCE_MS
from browsing import TABLE, TRUTH
from playwright.sync_api import expect

import semikernel as sk

AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"


@pytest.fixture
def open_tab(browser):
    """Opens a link. No script may fail, break the content policy, or reach another server."""
    faults, links = [], []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda failure: faults.append(failure.error))
        context.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        context.on("request", lambda r: r.url.startswith((*links,)) or faults.append(r.url))

        def open_tab(link, place="", may_load=None):
            links.extend([link, may_load or link])
            page = context.new_page()
            page.goto(link + place)
            return page

        yield open_tab
    assert faults == []


@pytest.fixture(scope="session")
def barriers():
    """What axe finds in the way of a screen reader, a keyboard or weak eyes on a page."""
    if not AXE.exists():
        pytest.skip("needs `npm ci`")

    def barriers(page):
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE.read_text(encoding="utf-8"))
        found = page.evaluate("axe.run({preload: false}).then(result => result.violations)")
        return [(fault["id"], fault["nodes"][0]["html"][:200]) for fault in found]

    return barriers


@pytest.fixture(scope="module")
def folder(tmp_path_factory, browser):
    """Each browser starts from a new folder, and so with a new server."""
    folder = tmp_path_factory.mktemp("labeling")
    TABLE.to_csv(folder / "mail.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def served(folder):
    """The tests of a module share one server, since its worker takes seconds to start."""
    loop = sk.LabelingLoop.from_file(folder / "mail.csv", "kind")
    with loop.serve(wait=False) as server:
        yield loop, server.url


def with_true_labels(loop, count):
    """Change only what differs, which spares the worker a fit."""
    wanted, rows = np.full(300, None), np.setdiff1d(np.arange(1, 300), loop.labels.audit)[:count]
    wanted[rows] = TRUTH[rows]
    differs = wanted != loop.labels.y
    loop.add_labels(differs, wanted[differs], "given")
    return loop


@pytest.fixture
def blank(served):
    return with_true_labels(served[0], 0)


@pytest.fixture
def loop(served):
    return with_true_labels(served[0], 45)


@pytest.fixture
def page(loop, served, open_tab):
    """The page, once the model has caught up."""
    page = open_tab(served[1], "#progress")
    expect(page.locator(".panels .activity")).to_have_text("The model is up to date")
    yield page
    page.goto("about:blank")  # hands its rows back
