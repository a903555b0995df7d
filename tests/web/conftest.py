from pathlib import Path

import pytest
from browsers import PATIENCE_MS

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
