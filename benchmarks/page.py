"""The page in Chromium, against a real server: key presses, memory, the map and strokes."""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from common import draw_labeled, load, print_table, run
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from pyarrow import csv

PATIENCE_MS = 600_000

# From the key event to the first frame after the next row, with its picture, is in the page.
TIME_KEYS = """() => {
    const subject = document.querySelector(".subject");
    addEventListener("keydown", ({timeStamp}) => {
        window.timing = new Promise((resolve) => {
            const isBusy = document.querySelector(".activity .busy") !== null;
            const observer = new MutationObserver(async () => {
                observer.disconnect();
                await subject.querySelector("img")?.decode();
                requestAnimationFrame(() =>
                    resolve([performance.now() - timeStamp, isBusy, +subject.dataset.row]));
            });
            observer.observe(subject, {attributeFilter: ["data-row"]});
        });
    }, true);
}"""
# One step of zoom or movement a frame, as from a touchpad. Returns the time between frames.
TIME_FRAMES = """async (canvas, isZooming) => {
    const box = canvas.getBoundingClientRect(), times = [];
    for (let frame = 0; frame < 240; frame++) {
        const sign = Math.floor(frame / 30) % 2 ? 1 : -1;
        const place = {clientX: box.x + box.width / 2, clientY: box.y + box.height / 2};
        canvas.dispatchEvent(isZooming
            ? new WheelEvent("wheel", {...place, deltaY: 25 * sign})
            : new KeyboardEvent("keydown", {key: frame % 2 ? "ArrowLeft" : "ArrowRight"}));
        await new Promise(requestAnimationFrame);
        times.push(performance.now());
    }
    return times.slice(1).map((time, at) => time - times[at]);
}"""
# From lifting the brush to the first frame after the new segments are drawn.
TIME_STROKES = """(picture) => {
    picture.addEventListener("pointerup", ({timeStamp}) => {
        window.timing = new Promise((resolve) => {
            new MutationObserver((_, observer) => {
                if (picture.ariaBusy === "true") return;
                observer.disconnect();
                requestAnimationFrame(() => resolve(performance.now() - timeStamp));
            }).observe(picture, {attributeFilter: ["aria-busy"]});
        });
    }, true);
}"""


@contextmanager
def served(*arguments):
    """The server's process, and a tab on its page."""
    command = [sys.executable, "-m", "semikernel", "serve", *map(str, arguments)]
    with (
        psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            link = next(
                found[0] for line in server.stdout if (found := re.search(r"http\S+", line))
            )
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.set_default_timeout(PATIENCE_MS)
            page.goto(link)
            yield server, page
        finally:
            server.terminate()


def write_digits(path, X, y):
    labels = np.full(len(y), None)
    labeled = draw_labeled(y, 10, seed=0)
    labels[labeled] = y[labeled].tolist()
    columns = {f"pixel{place}": column for place, column in enumerate(np.ascontiguousarray(X.T))}
    csv.write_csv(pa.table(columns | {"digit": pa.array(labels)}), path)


def spread(milliseconds):
    return [len(milliseconds), *(f"{t:.0f}" for t in np.percentile(milliseconds, [50, 95, 100]))]


def labeling(options):
    X, y = (part[: options.rows] for part in load(options.data, "mnist"))
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        write_digits(file := Path(folder, "mnist.csv"), X, y)
        start = time.perf_counter()
        with served(file, "--target", "digit") as (server, page):
            expect(page.locator(".subject img")).to_be_visible()
            print(f"{len(y):,} rows. The first row shows after {time.perf_counter() - start:.1f} s")
            expect(page.locator(".side .figure")).to_contain_text("%")
            print(f"and the first estimate after {time.perf_counter() - start:.1f} s.\n")
            timings, memory = press_keys(server, page, y, options)
            start = time.perf_counter()
            page.get_by_role("link", name="Map").click()
            canvas = page.locator(".chart canvas")
            expect(canvas).to_be_visible()
            map_seconds = time.perf_counter() - start
            page.get_by_role("button", name="Redraw").click()  # keeps the worker busy
            frames = [canvas.evaluate(TIME_FRAMES, is_zooming) for is_zooming in (True, False)]
    rows = [
        ["Key press to next row", *spread([t for t, _ in timings])],
        ["… of those, with the model at work", *spread([t for t, is_busy in timings if is_busy])],
        ["A frame of the map, zooming", *spread(frames[0])],
        ["A frame of the map, moving", *spread(frames[1])],
    ]
    print_table(["Milliseconds", "Count", "Median", "95th percentile", "Longest"], rows)
    print(f"\nThe map shows after {map_seconds:.1f} s.\n")
    print_table(["Labels given", "Server MB", "Worker MB", "Page MB", "Page elements"], memory)


def press_keys(server, page, truth, options):
    """Label rows with their true digit. The worker's memory is its median since the last line."""
    page.evaluate(TIME_KEYS)
    tools = page.context.new_cdp_session(page)
    row = int(page.get_attribute(".subject", "data-row"))
    # The process library has small helpers of its own.
    worker = max(server.children(), key=lambda child: child.memory_info().rss)
    timings, memory, worker_sizes = [], [], []
    for count in range(1, options.labels + 1):
        page.wait_for_selector(".subject[data-seen=true]")  # an earlier press would not count
        page.keyboard.press(str(truth[row]))
        milliseconds, is_busy, row = page.evaluate("timing")
        timings.append((milliseconds, is_busy))
        worker_sizes.append(worker.memory_info().rss)
        if count % (options.labels // 4) == 0:
            tools.send("HeapProfiler.collectGarbage")
            heap = tools.send("Runtime.getHeapUsage")["usedSize"]
            sizes = [server.memory_info().rss, np.median(worker_sizes), heap]
            nodes = tools.send("Memory.getDOMCounters")["nodes"]
            memory.append([count, *(f"{size / 1e6:.1f}" for size in sizes), nodes])
            worker_sizes = []
    return timings, memory


def strokes(options):
    def time_photo(size):
        with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
            photo = Image.open(options.data / "bsds" / "124084.jpg").resize(size)
            photo.save(file := Path(folder, "photo.jpg"))
            with served(file) as (_, page):
                picture, random = page.locator(".picture"), np.random.default_rng(0)
                expect(picture).to_have_attribute("aria-busy", "false")
                picture.evaluate(TIME_STROKES)
                box, timings = picture.bounding_box(), []
                for number in range(31):
                    page.keyboard.press("12"[number % 2])
                    x, y = random.uniform(0.1, 0.8, 2) * [box["width"], box["height"]]
                    page.mouse.move(box["x"] + x, box["y"] + y)
                    page.mouse.down()
                    page.mouse.move(box["x"] + x + 80, box["y"] + y + 40, steps=10)
                    page.mouse.up()
                    timings.append(page.evaluate("timing"))
        return ["{} × {}".format(*size), *spread(timings[1:])]  # one color makes no segments

    header = ["Milliseconds from a stroke to its segments", "Count", "Median", "95th percentile"]
    print_table([*header, "Longest"], map(time_photo, [(481, 321), (4032, 3024)]))


def configure(parser):
    parser.add_argument("--rows", type=int, default=70_000)
    parser.add_argument("--labels", type=int, default=2000)
    parser.add_argument("--scratch", type=Path, default=Path(), help="a folder on a real disk")


if __name__ == "__main__":
    expect.set_options(timeout=PATIENCE_MS)
    run(__doc__, labeling, strokes, configure=configure)
