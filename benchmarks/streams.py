"""IncrementalMSSKSC beside its peers: predict a batch, then learn from it."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import generate, load, print_table, run, timed
from stream_peers import Frozen, LastLabel, NearestOfLast, RefittedTrees, RiverForest

from semikernel import IncrementalMSSKSC
from semikernel.kernels import Weighted

SETS = ["electricity", "weather", "outdoor", "gas_drift"]
SEEDS = range(5)


def read(folder, name, seed=0, share=0.05):
    """X, y, and the labels that a method sees: the first 200 and a random `share`."""
    X, y = load(folder, name)
    y = np.unique(y, return_inverse=True)[1]
    is_shown = (np.random.default_rng(seed).random(len(y)) < share) | (np.arange(len(y)) < 200)
    return X.astype(float), y, np.where(is_shown, y, -1)


def error(make, X, y, shown, batch=100):
    """Percent wrong after the first 200 rows."""
    model, wrong = make(), 0
    model.partial_fit(X[:200], shown[:200])
    for start in range(200, len(y), batch):
        rows = slice(start, start + batch)
        wrong += np.count_nonzero(model.predict(X[rows]) != y[rows])
        model.partial_fit(X[rows], shown[rows])
    return 100 * wrong / (len(y) - 200)


def error_table(folder, methods, share, seeds):
    def mean(make, name):
        return f"{np.mean([error(make, *read(folder, name, seed, share)) for seed in seeds]):.1f}"

    rows = ([title, *(mean(make, name) for name in SETS)] for title, make in methods.items())
    print_table(["error, %", *SETS], rows)


def errors(options):
    methods = {
        "IncrementalMSSKSC": IncrementalMSSKSC,
        "with kernel=Weighted()": partial(IncrementalMSSKSC, Weighted()),
        "extra trees on the last 200": RefittedTrees,
        "frozen extra trees": Frozen,
        "last label": LastLabel,
        "1-NN on the last 200": partial(NearestOfLast, standardize=False),
        "the same, standardized": partial(NearestOfLast, standardize=True),
        "River's adaptive random forest": RiverForest,
    }
    chosen = {title: make for title, make in methods.items() if options.only in title}
    error_table(options.data, chosen, 0.05, SEEDS)


def first_labels(options):
    """No labels after the first 200 rows, of whole streams and of 8 evenly spaced stretches."""
    methods = {
        "IncrementalMSSKSC": IncrementalMSSKSC,
        "follow_drift=False": partial(IncrementalMSSKSC, follow_drift=False),
        "frozen extra trees": Frozen,
    }
    error_table(options.data, methods, 0, [0])

    def stretches(make, name, n=2500):
        X, y, _ = read(options.data, name)
        spans = (slice(start, start + n) for start in np.linspace(0, len(y) - n, 8, dtype=int))
        found = [error(make, X[s], y[s], np.where(np.arange(n) < 200, y[s], -1)) for s in spans]
        return f"{np.mean(found):.1f}"

    rows = ([title, *(stretches(make, name) for name in SETS)] for title, make in methods.items())
    print_table(["error on stretches, %", *SETS], rows)


def speed(options):
    def row(name):
        stream = read(options.data, name)
        runs = [(RiverForest, 100), (IncrementalMSSKSC, 100), (IncrementalMSSKSC, 1000)]
        seconds = [timed(partial(error, make, *stream, batch))[0] for make, batch in runs]
        river, *ours = (len(stream[0]) / s for s in seconds)
        return name, f"{river:,.0f}", *(f"{rate:,.0f} ({rate / river:.1f}×)" for rate in ours)

    print_table(["rows a second", "River", "batches of 100", "batches of 1,000"], map(row, SETS))


def commands(options):
    """Whole `stream` and `adapt` commands on generated CSV files, imports included."""
    trees = [None, *([options.released] if options.released else [])]

    def seconds(line, folder, tree):
        environment = os.environ | ({"PYTHONPATH": str(tree.resolve() / "src")} if tree else {})
        command = [sys.executable, "-m", "semikernel", *line.split(), "-t", "y", "-o", "out.csv"]
        call = partial(subprocess.run, check=True, capture_output=True, cwd=folder, env=environment)
        return timed(partial(call, command), 1)[0]

    def rows():
        for n, width in (10_000, 20), (100_000, 20), (1000, 500), (10_000, 500):
            X, y = generate(n, width)
            is_shown = (np.arange(n) < 200) | (np.arange(n) % 20 == 0)
            table = pd.DataFrame(X.round(3)).add_prefix("x").assign(y=np.where(is_shown, y, None))
            with tempfile.TemporaryDirectory() as folder:
                table.to_csv(Path(folder, "all.csv"), index=False)
                table[: n // 2].to_csv(Path(folder, "old.csv"), index=False)
                table[n // 2 :].drop(columns="y").to_csv(Path(folder, "new.csv"), index=False)
                for line in "stream all.csv", "adapt old.csv new.csv":
                    times = [f"{seconds(line, folder, tree):.1f}" for tree in trees]
                    yield line.split()[0], f"{n:,} × {width}", *times

    print_table(["command", "rows", "seconds", "released"][: 2 + len(trees)], rows())


def long(options):
    """1,000,000 generated rows. RowBuffer is traced in a second run, since tracing takes time."""
    X, y = generate(1_000_000)
    shown = np.where(np.random.default_rng(0).random(len(y)) < 0.05, y, -1)

    def tenths():
        model = IncrementalMSSKSC().partial_fit(X[:200], y[:200])
        for part in np.arange(len(y)).reshape(10, -1, 100):
            start = time.perf_counter()
            for rows in part:
                model.predict(X[rows])
                model.partial_fit(X[rows], shown[rows])
            yield 1e3 * (time.perf_counter() - start) / len(part)

    times = list(tenths())
    tracemalloc.start()
    held = [tracemalloc.get_traced_memory()[0] / 1e6 - y.nbytes / 1e6 for _ in tenths()]
    tracemalloc.stop()
    rows = ([f"{(i + 1) * 100_000:,}", times[i], held[i]] for i in (0, 4, 9))
    print_table(["rows", "ms a batch", "MB held"], rows)


def configure(parser):
    parser.add_argument(
        "--only", default="", help="for errors: the methods with this in their name"
    )
    parser.add_argument("--released", type=Path, help="for commands: a checkout to compare with")


if __name__ == "__main__":
    run(__doc__, errors, first_labels, speed, commands, long, configure=configure)
