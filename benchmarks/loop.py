"""A round of labeling, against the released `fit` plus `suggest`.

A round adds 10 labels, and gets the model and the next 10 suggestions. Each side starts from
no labels, takes 20 suggestions and plays ten rounds on the first rows of MNIST.
"""

import sys
import time
from pathlib import Path

import numpy as np
from common import isolated, keep_labels, load, parse, print_table

N_FIRST, N_ROUNDS, N_A_ROUND = 20, 10, 10


def with_loop(sk, X, y, seed):
    """Yield the labeled rows and every row's class, after the first suggestions and each round."""
    loop = sk.LabelingLoop(X, random_state=seed)
    rows = loop.suggest(N_FIRST)
    yield None
    while True:
        loop.add_labels(rows, y[rows])
        model, rows = loop.model, loop.suggest(N_A_ROUND)
        yield loop.labels.order, model.transduction_


def with_fit_and_suggest(sk, X, y, seed):
    labeled = sk.suggest(X, n=N_FIRST, random_state=seed)
    yield None
    while True:
        partial = keep_labels(y, labeled)
        model = sk.SemiKernelClassifier(random_state=seed).fit(X, partial)
        rows = sk.suggest(X, partial, N_A_ROUND, random_state=seed)
        yield labeled, model.transduction_
        labeled = np.append(labeled, rows)


def play(folder, n, seed, released):
    """Seconds to the first model and of later rounds, accuracy, and agreement with a new fit."""
    if released:
        sys.path.insert(0, str(released / "src"))
    import semikernel as sk

    assert hasattr(sk, "LabelingLoop") != bool(released)
    X, y = (values[:n] for values in load(folder, "mnist"))
    rounds = (with_fit_and_suggest if released else with_loop)(sk, X, y, seed)
    times = [time.perf_counter()]
    next(rounds)
    for _ in range(1 + N_ROUNDS):
        labeled, predicted = next(rounds)
        times.append(time.perf_counter())
    first, *seconds = np.diff(times)
    agreement = 1.0
    if not released:
        anew = sk.SemiKernelClassifier(random_state=seed).fit(X, keep_labels(y, labeled))
        agreement = np.mean(anew.transduction_ == predicted)
    return (
        first,
        np.mean(seconds),
        max(seconds),
        np.delete(predicted == y, labeled).mean(),
        agreement,
    )


def lines(options):
    sides = {"released": options.released} if options.released else {}
    for n in options.rows:
        for name, released in (sides | {"loop": None}).items():
            runs = [
                isolated(play, options.data, n, seed, released) for seed in range(options.seeds)
            ]
            *seconds, accuracy, agreement = np.mean([result for result, _ in runs], axis=0)
            shares = f"{accuracy:.1%}", "" if released else f"{agreement:.1%}"
            yield f"{n:,}", name, *seconds, *shares, f"{max(peak for _, peak in runs):.0f}"


def configure(parser):
    parser.add_argument("--released", type=Path, help="a checkout of the released code")
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 70_000])
    parser.add_argument("--seeds", type=int, default=1)


if __name__ == "__main__":
    times = ["First model, s", "Mean round, s", "Slowest round, s"]
    header = ["Rows", "Code", *times, "Accuracy", "Agrees with a new fit", "Peak MB"]
    print_table(header, lines(parse(__doc__, configure=configure)))
