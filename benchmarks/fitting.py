"""The time of a default fit, against the released code."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import draw_labeled, isolated, keep_labels, load, parse, print_table


def cases(folder):
    """Name, and a list of X, y and labeled rows."""
    X, y = load(folder, "mnist")
    yield "MNIST, 100 labels, three draws", [(X, y, draw_labeled(y, 10, s)) for s in range(3)]
    frames = [pd.read_csv(path) for path in sorted((folder / "tables").glob("*.csv.gz"))]
    classes = [np.unique(frame.pop("target"), return_inverse=True)[1] for frame in frames]
    for n in 50, 200:
        drawn = (draw_labeled(y, n // (y.max() + 1), 0) for y in classes)
        yield f"Ten tables, about {n} labels", list(zip(frames, classes, drawn, strict=True))
    for n_classes in 250, 800:
        random, y = np.random.default_rng(0), np.arange(5000) % n_classes
        X = random.normal(size=(n_classes, 20))[y] + 0.5 * random.normal(size=(5000, 20))
        yield f"{n_classes:,} classes, 3 labels each", [(X, y, np.arange(3 * n_classes))]


def measure(fits, released):
    """Mean seconds and mean error."""
    if released:
        sys.path.insert(0, str(released / "src"))
    import semikernel as sk

    assert not released or Path(sk.__file__).is_relative_to(released)
    sk.SemiKernelClassifier().fit(np.eye(9), np.arange(9) % 3)  # the imports
    runs = []
    for X, y, labeled in fits:
        start = time.perf_counter()
        predicted = sk.SemiKernelClassifier().fit(X, keep_labels(y, labeled)).transduction_
        runs.append((time.perf_counter() - start, 100 * np.delete(predicted != y, labeled).mean()))
    return np.mean(runs, axis=0)


def lines(options):
    for name, fits in cases(options.data):
        runs = [isolated(measure, fits, code) for code in (options.released, None)]
        cells = (f"{s:.2f} s, {wrong:.1f}%, {peak:.0f} MB" for (s, wrong), peak in runs)
        yield name, *cells, f"{runs[1][0][0] / runs[0][0][0]:.2f}"


if __name__ == "__main__":
    options = parse(
        __doc__, configure=lambda p: p.add_argument("--released", type=Path, required=True)
    )
    print_table(["Data", "Released", "Now", "Time ratio"], lines(options))
