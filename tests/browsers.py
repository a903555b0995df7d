"""The fixture `browser`. A test runs in Chromium, and with the mark `firefox` in Firefox too.

Mark the tests that lean on the browser: keys, focus, the pointer, canvases and layout. In Firefox,
Playwright sees neither the bodies of requests nor those for files, and cannot emulate a dark theme.
"""

import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

#: Tests wait on events. This only bounds one that never comes. On a busy machine the page's worker,
#: which yields to all other processes, takes ten times as long as usual.
PATIENCE_MS = 180_000
#: Playwright sends commands that older versions lack.
OLDEST_FIREFOX = 153


def pytest_generate_tests(metafunc):
    if "browser" in metafunc.fixturenames:
        in_both = metafunc.definition.get_closest_marker("firefox")
        names = ["chromium", "firefox"] if in_both else ["chromium"]
        metafunc.parametrize("browser", names, indirect=True, scope="module")


@pytest.fixture(scope="module")
def browser(request):
    name = request.param
    path = shutil.which(name) or shutil.which(f"{name}-esr") or pytest.skip(f"needs {name} on PATH")
    if name == "firefox":
        version = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
        if int(re.findall(r"\d+", version)[0]) < OLDEST_FIREFOX:
            pytest.skip(f"needs Firefox {OLDEST_FIREFOX} or later")
    # This channel drives Mozilla's own Firefox over WebDriver BiDi, and not Playwright's build.
    channel = "moz-firefox" if name == "firefox" else None
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright[name].launch(executable_path=path, channel=channel)
