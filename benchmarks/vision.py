"""Segmentation of 12 BSDS500 images, and tracking in the DAVIS sequence car-shadow."""

import subprocess
import sys
import tempfile
import time
import warnings
from itertools import chain, islice
from pathlib import Path

import numpy as np
from common import isolated, print_table, run, timed
from PIL import Image
from scipy import ndimage
from skimage.color import rgb2lab
from skimage.morphology import skeletonize
from skimage.segmentation import random_walker, watershed
from vision_measures import boundary_f, draw_marks, information, iou

from semikernel import KSC
from semikernel.core.images import read_image
from semikernel.io.video import read_frames
from semikernel.kernels import ChiSquared
from semikernel.vision import segment, track
from semikernel.vision.segmentation import revise

DEVELOPMENT = ["372019", "388067", "3096", "12003", "124084", "296059"]
CONFIRMATION = ["385039", "8049", "42049", "113044", "295087", "118035"]
# Variation of information and boundary F-measure of MSS-KSC in Mehrkanoon (2021).
PUBLISHED = {
    "372019": (2.44, 0.44),
    "385039": (3.18, 0.48),
    "388067": (4.50, 0.74),
    "8049": (2.07, 0.75),
}


def load_image(folder, name):
    with np.load(folder / "bsds" / f"{name}.npz") as humans:
        image = read_image(folder / "bsds" / f"{name}.jpg")
        return image, humans["segmentations"], humans["boundaries"]


def nearest_mark(image, marks):
    _, nearest = ndimage.distance_transform_edt(marks == 0, return_indices=True)
    return marks[tuple(nearest)]


def flood(image, marks):
    slopes = ndimage.gaussian_gradient_magnitude(rgb2lab(image), 2, axes=(0, 1))
    return watershed(np.linalg.norm(slopes, axis=2), marks)


def histogram_ksc(image, marks):
    """KSC as published: the χ² kernel on 5×5 histograms of 8 colors, fitted on 500 pixels."""
    colors = np.asarray(Image.fromarray(image).quantize(8, kmeans=1))
    counts = ndimage.uniform_filter(25 * np.eye(8)[colors], (5, 5, 1)).round().reshape(-1, 8)
    _, first, inverse = np.unique(counts @ 26 ** np.arange(8), True, True)
    sample = np.random.default_rng(0).choice(counts, 500, replace=False)
    model = KSC(int(marks.max()), ChiSquared()).fit(sample)
    return model.predict(counts[first])[inverse].reshape(marks.shape)


def walker(**options):
    def walk(image, marks):
        with warnings.catch_warnings(action="ignore"):
            return random_walker(image / 255, marks, channel_axis=-1, **options)

    return walk


METHODS = {
    "segment": segment,
    "segment, no marks": lambda image, marks: segment(image, n_segments=int(marks.max())),
    "KSC on histograms": histogram_ksc,
    "random_walker, bf": walker(mode="bf"),
    "random_walker, bf, beta 3000": walker(mode="bf", beta=3000),
    "watershed": flood,
    "nearest mark": nearest_mark,
    "one segment": lambda image, marks: np.ones_like(marks),
}


def images(options):
    scores = {}
    for name in DEVELOPMENT + CONFIRMATION:
        image, humans, boundaries = load_image(options.data, name)
        draws = [draw_marks(humans[0], seed) for seed in range(options.seeds)]
        for method in options.method or METHODS:
            masks = [METHODS[method](image, marks) for marks in draws]
            measures = [(information(m, humans), boundary_f(m, boundaries)) for m in masks]
            scores.setdefault(method, {})[name] = np.mean(measures, axis=0)
    groups = DEVELOPMENT + CONFIRMATION, DEVELOPMENT, CONFIRMATION
    print_table(
        ["Method", "VI", "F", "VI, development", "F", "VI, confirmation", "F"],
        (
            [method, *chain(*(np.mean([by_image[n] for n in group], axis=0) for group in groups))]
            for method, by_image in scores.items()
        ),
    )
    print()
    print_table(
        ["Image", *(f"{measure}, {m}" for m in ["published", *scores] for measure in ("VI", "F"))],
        ([n, *PUBLISHED[n], *chain(*(s[n] for s in scores.values()))] for n in PUBLISHED),
    )


def speed(options):
    """Median seconds over four images."""
    cases = [load_image(options.data, name) for name in PUBLISHED]
    cases = [(image, draw_marks(humans[0], 0), humans) for image, humans, _ in cases]

    def row(name, method, repeats):
        runs = [timed(lambda case=case: method(*case[:2]), repeats) for case in cases]
        errors = [information(mask, case[2]) for (_, mask), case in zip(runs, cases, strict=True)]
        return [name, np.median([seconds for seconds, _ in runs]), np.mean(errors)]

    rivals = [(name, METHODS[name], 3) for name in ("segment", "segment, no marks", "watershed")]
    rivals += [("random_walker, bf", walker(mode="bf"), 1), ("random_walker", walker(), 1)]
    print_table(["Method", "Seconds", "VI"], (row(*rival) for rival in rivals))


def enlarged(folder, factor):
    """An image at `factor` times its size, its marks, and its human segmentations."""
    image, humans, _ = load_image(folder, "8049")
    size = factor * image.shape[1], factor * image.shape[0]
    marks = draw_marks(humans[0], 0).astype(np.uint8).repeat(factor, 0).repeat(factor, 1)
    return np.asarray(Image.fromarray(image).resize(size)), marks, humans


def time_enlarged(folder, factor):
    image, marks, humans = enlarged(folder, factor)
    seconds, mask = timed(lambda: segment(image, marks))
    middle = slice(factor // 2, None, factor)
    with tempfile.TemporaryDirectory() as scratch:
        Image.fromarray(image).save(Path(scratch, "a.jpg"))
        layer = np.uint8([[0] * 4, *([255 - 51 * n, 51 * n, 255 * (n % 2), 255] for n in range(5))])
        Image.fromarray(layer[marks]).save(Path(scratch, "marks.png"), compress_level=1)
        line = [
            Path(sys.executable).with_name("semikernel"),
            "segment",
            "a.jpg",
            "--marks=marks.png",
        ]
        command, _ = timed(lambda: subprocess.check_output(line, cwd=scratch), 1)
    return [mask.size / 1e6, seconds, command, information(mask[middle, middle], humans)]


def sizes(options):
    runs = (isolated(time_enlarged, options.data, factor) for factor in (1, 3, 9))
    header = ["Megapixels", "Seconds", "Seconds, command", "VI", "Peak MB"]
    print_table(header, ([*row, round(peak)] for row, peak in runs))


def load_truth(folder):
    with np.load(folder / "davis_car_shadow" / "masks.npz") as file:
        return file["masks"] > 0


def video(options):
    frames, truth = list(read_frames(options.data / "davis_car_shadow")), load_truth(options.data)

    def row(name, order, kalman=None):
        first, *rest = truth[order]
        masks = [first + 1] * len(truth[order])
        if kalman is not None:
            masks = list(track(frames[order], first + 1, kalman=kalman))
        scores = [iou(mask == 2, true) for mask, true in zip(masks[1:], rest, strict=True)]
        half = len(scores) // 2
        return [name, np.mean(scores), np.mean(scores[:half]), np.mean(scores[half:])]

    rows = [row("first mask, never changed", np.s_[:])]
    for name, order in {"": np.s_[:], ", backward": np.s_[::-1], ", every 4th": np.s_[::4]}.items():
        rows += [row(f"Kalman{name}", order, True), row(f"fixed labels{name}", order, False)]
    print_table(["Labels", "IoU", "First half", "Second half"], rows)


def right_stroke(wrong, allowed):
    """A line 9 pixels wide along the thickest of the wrong parts, as far as it is `allowed`."""
    depth = ndimage.distance_transform_edt(wrong)
    parts = ndimage.label(depth >= min(2.5, depth.max()))[0]
    line = skeletonize(parts == parts.flat[depth.argmax()])
    return ndimage.binary_dilation(line, iterations=4) & allowed


def corrections(options):
    """The IoU of a tracked frame, and after a stroke on what it missed or on what it took."""
    frames, truth = list(read_frames(options.data / "davis_car_shadow")), load_truth(options.data)
    masks = list(track(frames, truth[0] + 1))

    def row(number):
        mask, car = masks[number], truth[number]
        strokes = 2 * right_stroke(car & (mask != 2), car), right_stroke(~car & (mask == 2), ~car)
        revised = (revise(frames[number], mask, stroke.astype(int)) for stroke in strokes)
        return [number, *(iou(found == 2, car) for found in (mask, *revised))]

    print_table(["Frame", "Tracked", "Car added", "Road removed"], map(row, (5, 15, 25, 35)))


def time_video(folder, n_frames):
    """Frames a second, as the sequence plays forth and back."""
    files = sorted((folder / "davis_car_shadow").glob("*.jpg"))
    frames = map(read_image, islice((files + files[::-1]) * n_frames, n_frames))
    first, start = load_truth(folder)[0] + 1, time.perf_counter()
    for _ in track(frames, first):
        pass
    return n_frames / (time.perf_counter() - start)


def video_speed(options):
    runs = ((n, *isolated(time_video, options.data, n)) for n in (20, 200))
    print_table(["Frames", "Frames a second", "Peak MB"], ((n, r, round(mb)) for n, r, mb in runs))


def configure(parser):
    parser.add_argument("--seeds", type=int, default=2, help="draws of marks for each image")
    parser.add_argument("--method", action="append", choices=METHODS, help="by default, all")


if __name__ == "__main__":
    run(__doc__, images, speed, sizes, video, corrections, video_speed, configure=configure)
