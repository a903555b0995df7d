"""The page: labeling a question, the map, and painting. Needs chromium, and --data with banking77.

The questions and their classes are from BANKING77 (Casanueva, Temčinas, Gerz, Henderson and Vulić
2020, PolyAI; CC BY 4.0). The photo is "coffee" by Rachel Michetti (CC0), from scikit-image.
"""

import argparse
import io
import itertools
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from skimage import data
from vision import STROKES

import semikernel as sk
from semikernel import web

GALLERY = Path(__file__).parents[1] / "docs" / "gallery"
WIDTH, GAP = 1500, 10
#: Few enough that each has a key of its own.
INTENTS = [
    "card_arrival",
    "card_not_working",
    "change_pin",
    "exchange_rate",
    "lost_or_stolen_card",
    "pin_blocked",
    "request_refund",
    "terminate_account",
]


def screenshot(page, width):
    page.mouse.move(0, 0)
    page.evaluate("document.activeElement.blur(); new Promise(requestAnimationFrame)")
    image = Image.open(io.BytesIO(page.screenshot()))
    return image.resize((width, image.height * width // image.width), Image.Resampling.LANCZOS)


def drag(page, selector, points):
    """Draw through points, given as shares of an element's sides."""
    box = page.locator(selector).bounding_box()
    for place, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if place == 0:
            page.mouse.down()
    page.mouse.up()


def labeling(page, questions, folder):
    questions = questions[questions["target"].isin(INTENTS)]
    truth = questions["target"].to_numpy()
    questions[["text"]].to_csv(folder / "questions.csv", index=False)
    loop = sk.LabelingLoop.from_file(folder / "questions.csv", "intent", embed=True)
    loop.add_labels(range(60), truth[:60])
    with loop.serve(wait=False) as server:
        page.goto(server.url)
        subject = page.locator(".subject")
        expect(page.locator(".side .figure")).to_contain_text("%")
        seen = page.locator(".subject[data-seen=true]")  # an earlier press would not count
        # The most informative rows are the hardest. Go on to one that shows a clear guess.
        for n_steps in itertools.count():
            row = seen.get_attribute("data-row")
            if n_steps >= 3 and page.locator(".choice", has_text=re.compile(r"[6-8]\d%")).count():
                break
            page.keyboard.type(f"{truth[int(row)]}\n")
            expect(subject).not_to_have_attribute("data-row", row)
        expect(page.locator(".activity")).to_have_text("The model is up to date")
        page.set_viewport_size({"width": 1200, "height": 670})
        card = screenshot(page, WIDTH)

        page.set_viewport_size({"width": 1100, "height": 720})
        page.emulate_media(color_scheme="dark")
        page.get_by_role("link", name="Map").click()
        expect(page.locator(".legend")).to_be_visible()
        turns = np.linspace(0, 2 * np.pi, 40)
        drag(page, ".chart canvas", 0.5 + 0.25 * np.column_stack([np.cos(turns), np.sin(turns)]))
        expect(page.locator(".drawer .tile").first).to_be_visible()
        expect(page.get_by_text("Finding what sets them apart")).to_be_hidden()
        return card, screenshot(page, (WIDTH - GAP) // 2)


def painting(page, folder):
    photo = Image.fromarray(data.coffee())
    photo.save(folder / "coffee.png")
    with web.paint(folder / "coffee.png", wait=False) as server:
        page.goto(server.url)
        expect(page.locator(".hint")).not_to_be_empty()
        for label, points in STROKES["coffee"]:
            page.keyboard.press(str(label))
            with page.expect_response("**/segments/0"):
                drag(page, ".picture", [(x / photo.width, y / photo.height) for x, y in points])
            expect(page.locator(".picture")).to_have_attribute("aria-busy", "false")
        return screenshot(page, (WIDTH - GAP) // 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="folder of data sets")
    questions = pd.read_csv(parser.parse_args().data / "texts" / "banking77.csv.gz")
    expect.set_options(timeout=600_000)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(device_scale_factor=2)
        top, left = labeling(page, questions, Path(folder))
        right = painting(page, Path(folder))
    sheet = Image.new("RGB", (WIDTH, top.height + GAP + left.height), "#8f99ab")
    sheet.paste(top)
    sheet.paste(left, (0, top.height + GAP))
    sheet.paste(right, (left.width + GAP, top.height + GAP))
    sheet.save(GALLERY / "page.png", optimize=True)
