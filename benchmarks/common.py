"""What the benchmarks share: the data folder, timing, peak memory and tables."""

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed, parallel_config
from sklearn.datasets import make_classification


def parse(description, parts=None, configure=None):
    """Parse the command line: --data, and which of `parts` to run (all by default)."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("data"), help="folder of data sets")
    if parts:
        parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    if configure:
        configure(parser)
    return parser.parse_args()


def run(description, *parts, configure=None):
    """Call the chosen `parts`, which are functions of the parsed options."""
    by_name = {part.__name__: part for part in parts}
    options = parse(description, by_name, configure)
    for name in options.parts:
        print(f"\n## {name}\n", flush=True)
        by_name[name](options)


def load(folder, name):
    """X and y of a set; "mfeat:fac" names one view."""
    file, _, view = name.partition(":")
    with np.load(folder / f"{file}.npz") as data:
        y = data[f"y_{view}" if f"y_{view}" in data else "y"]
        return data[f"X_{view}" if view else "X"], y.astype(int)


def generate(n, n_columns=20, n_classes=2, seed=0):
    return make_classification(
        n,
        n_columns,
        n_informative=12,
        n_classes=n_classes,
        n_clusters_per_class=6,
        random_state=seed,
    )


def draw_labeled(y, per_class, seed):
    """One row of each class, then (per_class − 1)·Q more uniformly from the rest."""
    random = np.random.default_rng(seed)
    first = [random.choice(np.flatnonzero(y == label)) for label in np.unique(y)]
    others = np.setdiff1d(np.arange(len(y)), first)
    rest = random.choice(others, min((per_class - 1) * len(first), len(others)), replace=False)
    return np.concatenate([first, rest]).astype(int)


def keep_labels(y, labeled):
    """`y` with -1 everywhere but at `labeled`."""
    partial = np.full(len(y), -1)
    partial[labeled] = y[labeled]
    return partial


def timed(function, repeats=3):
    """The median seconds of `function()`, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def isolated(function, *arguments):
    """Run a module-level function in a new process; return its result and peak memory in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def in_processes(function, calls):
    """`function(*call)` for each call, on a single-threaded process a core."""
    with parallel_config("loky", inner_max_num_threads=1):
        return Parallel(n_jobs=-1, batch_size=1)(delayed(function)(*call) for call in calls)


def _with_peak(function, *arguments):
    result = function(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return result, peak / (1e6 if sys.platform == "darwin" else 1e3)


def print_table(header, rows):
    """Print Markdown, a row at a time as `rows` yields them."""
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(row), "|")
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|", flush=True)
