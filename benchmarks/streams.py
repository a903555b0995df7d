"""IncrementalMSSKSC beside its peers: predict a batch, then learn from it."""

import time
import tracemalloc
from functools import partial
from itertools import product

import numpy as np
from common import generate, load, print_table, run, timed
from sklearn.preprocessing import scale
from stream_peers import Frozen, LastLabel, NearestOfLast, RiverForest
from stream_routes import DecayedSums, OneStepAlphas

from semikernel import IncrementalMSSKSC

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
        "frozen extra trees": Frozen,
        "last label": LastLabel,
        "1-NN on the last 200": partial(NearestOfLast, standardize=False),
        "the same, standardized": partial(NearestOfLast, standardize=True),
        "River's adaptive random forest": RiverForest,
    }
    error_table(options.data, methods, 0.05, SEEDS)


def first_labels(options):
    """No labels after the first 200 rows."""
    methods = {
        "IncrementalMSSKSC": IncrementalMSSKSC,
        "follow_drift=False": partial(IncrementalMSSKSC, follow_drift=False),
        "frozen extra trees": Frozen,
    }
    error_table(options.data, methods, 0, [0])


def routes(options):
    """The other routes get standardized columns, and their best of 6 settings in hindsight."""
    streams = [read(options.data, name) for name in SETS]

    def rows():
        yield "IncrementalMSSKSC", [error(IncrementalMSSKSC, *stream) for stream in streams]
        for route in (DecayedSums, OneStepAlphas):
            table = np.zeros((6, len(SETS)))
            for i, (width, keep) in enumerate(product([0.3, 1, 4], [1, 0.97])):
                for j, (X, y, shown) in enumerate(streams):
                    make = partial(route, y.max() + 1, width / X.shape[1], keep)
                    table[i, j] = error(make, scale(X), y, shown)
            yield f"{route.__name__}, best one setting", table[table.mean(axis=1).argmin()]
            yield f"{route.__name__}, best for each set", table.min(axis=0)

    print_table(["error, %", *SETS], ([name, *map("{:.1f}".format, row)] for name, row in rows()))


def speed(options):
    def row(name):
        stream = read(options.data, name)
        runs = [(RiverForest, 100), (IncrementalMSSKSC, 100), (IncrementalMSSKSC, 1000)]
        seconds = [timed(partial(error, make, *stream, batch))[0] for make, batch in runs]
        river, *ours = (len(stream[0]) / s for s in seconds)
        return name, f"{river:,.0f}", *(f"{rate:,.0f} ({rate / river:.1f}×)" for rate in ours)

    print_table(["rows a second", "River", "batches of 100", "batches of 1,000"], map(row, SETS))


def long(options):
    """1,000,000 generated rows. Memory is traced in a second run, since tracing takes time."""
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


if __name__ == "__main__":
    run(__doc__, errors, first_labels, routes, speed, long)
