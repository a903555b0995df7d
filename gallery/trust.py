"""The report and the learning curves, on scikit-learn's digits. Needs chromium on PATH."""

import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_digits

import semikernel as sk
from semikernel.datasets import hide_labels
from semikernel.evaluation import assess, compare
from semikernel.report import write_report
from semikernel.report.plots import plot_curves

GALLERY = Path(__file__).parents[1] / "docs" / "gallery"


def report(X, truth, folder):
    y = hide_labels(truth, 8)
    slips = (y >= 0).nonzero()[0][:3]
    y[slips] = (y[slips] + 3) % 10
    images = [str(folder / f"{row}.png") for row in range(len(X))]
    for path, pixels in zip(images, X, strict=True):
        Image.fromarray((255 - 15 * pixels).reshape(8, 8).astype("uint8")).save(path)
    model = sk.SemiKernelClassifier().fit(X, y)
    options = {"next_rows": sk.suggest(X, y, n=8), "images": images, "title": "Handwritten digits"}
    write_report(folder / "report.html", model, X, y, assess(model, X, y), **options)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        page.goto((folder / "report.html").as_uri())
        last = page.locator("#suspects").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1200, "height": last["y"] + last["height"] + 12}
        page.screenshot(path=folder / "report.png", full_page=True, clip=clip)
    Image.open(folder / "report.png").quantize(256, Image.Quantize.FASTOCTREE).save(
        GALLERY / "report.png"
    )


if __name__ == "__main__":
    X, truth = load_digits(return_X_y=True)
    with tempfile.TemporaryDirectory() as folder:
        report(X, truth, Path(folder))
    plot_curves(compare(X, hide_labels(truth, 20)), GALLERY / "curves.png")
