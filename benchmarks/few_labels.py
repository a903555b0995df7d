"""Accuracy of the default classifier and of its suggestions, beside the peers."""

import time

import numpy as np
from common import draw_labeled, keep_labels, load, print_table, run
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from suite import (
    BEST_PEER,
    DEVELOPMENT,
    PEERS,
    SCALERS,
    SETS,
    SUPERVISED_PEERS,
    calibration_error,
    error,
    load_suite_set,
    run_peer,
    score,
)

import semikernel as sk

BOOK = ["g241c", "g241d", "digit1", "usps", "coil", "bci", "text"]


def draws(y, per_class, options):
    return [keep_labels(y, draw_labeled(y, per_class, seed)) for seed in range(options.seeds)]


def fit(X, partial, **parameters):
    return sk.SemiKernelClassifier(**parameters).fit(X, partial)


def peer_errors(peers, X, y, partials, measure=error):
    """Each peer's mean error, on each scaling."""
    scaled = [scaler().fit_transform(X) for scaler in SCALERS]
    return np.array(
        [
            [np.mean([measure(run_peer(peer, Z, p), y, p) for p in partials]) for Z in scaled]
            for peer in peers.values()
        ]
    )


def tabulate(header, measure, options):
    """Print `measure(X, y)` for each set, and return the figures as an array."""
    results = []

    def lines():
        for name in options.sets:
            results.append(measure(*load_suite_set(options.data, name)))
            yield [name, *(f"{value:.1f}" for value in results[-1])]
        yield ["**Geometric mean**", *(f"{score(column):.1f}" for column in np.transpose(results))]

    print_table(["Set", *header], lines())
    return np.array(results)


def suite(options):
    """Errors at 3 and 10 labels a class, with the calibration error and supervised peers at 10."""

    def measure(X, y):
        errors, calibration = {3: [], 10: []}, []
        for per_class, found in errors.items():
            for partial in draws(y, per_class, options):
                model = fit(X, partial)
                found.append(error(model.transduction_, y, partial))
                if per_class == 10:
                    calibration.append(calibration_error(model.label_distributions_, y, partial))
        supervised = peer_errors(SUPERVISED_PEERS, X, y, draws(y, 10, options)).min()
        return np.mean(errors[3]), np.mean(errors[10]), supervised, np.mean(calibration)

    header = ["3 a class", "10 a class", "Best supervised peer at 10", "Calibration error at 10"]
    results = tabulate(header, measure, options)
    for column, (per_class, best) in enumerate(BEST_PEER.items()):
        print(f"Error ratio at {per_class} a class: {score(results[:, column]) / best:.3f}")
    print(f"Most points behind a supervised peer: {(results[:, 1] - results[:, 2]).max():.1f}")
    print(f"Mean calibration error: {results[:, 3].mean() / 100:.3f}")
    is_development = np.isin(options.sets, DEVELOPMENT)
    for half, rows in ("Development", is_development), ("Confirmation", ~is_development):
        if rows.any():
            print(f"{half} half:", *(f"{score(column):.1f}" for column in results[rows, :3].T))


def peers(options):
    """The eight peers' scores, each at its better scaling."""
    results = {}
    for per_class in BEST_PEER:
        sets = (load_suite_set(options.data, name) for name in options.sets)
        errors = [peer_errors(PEERS, X, y, draws(y, per_class, options)) for X, y in sets]
        results[per_class] = np.apply_along_axis(score, 0, errors).min(axis=1)
    lines = (
        [name, f"{a:.1f}", f"{b:.1f}"] for name, a, b in zip(PEERS, *results.values(), strict=True)
    )
    print_table(["Peer", "3 a class", "10 a class"], lines)


def time_suite(options):
    """One run over the suite at 10 labels a class, for us and for each peer on one scaling."""
    peers = {name: peer for name, peer in PEERS.items() if name not in options.without}
    methods = {"SemiKernelClassifier": fit, **peers}
    seconds = dict.fromkeys(methods, 0.0)
    for number, name in enumerate(["iris", *options.sets]):
        X, y = load_suite_set(options.data, name)
        partial, scaled = draws(y, 10, options)[0], SCALERS[0]().fit_transform(X)
        for method, label in methods.items():
            start = time.perf_counter()
            run_peer(label, X if label is fit else scaled, partial)
            seconds[method] += (time.perf_counter() - start) * (number > 0)  # the first warms up
    seconds["These peers together"] = sum(seconds[name] for name in peers)
    print_table(["Method", "Seconds"], ([name, f"{s:.1f}"] for name, s in seconds.items()))


def suggestions(options):
    """From no labels, rounds of as many suggested rows as there are classes."""

    def measure(X, y):
        errors = {rounds: [] for rounds in options.rounds}
        for seed in range(options.seeds):
            partial = np.full(len(y), np.nan)
            for number in range(1, max(errors) + 1):
                rows = sk.suggest(X, partial, n=y.max() + 1, random_state=seed)
                partial[rows] = y[rows]
                if number in errors:
                    known = np.nan_to_num(partial, nan=-1)
                    is_one_class = len(np.unique(known)) < 3
                    predicted = known.max() if is_one_class else fit(X, partial).transduction_
                    errors[number].append(error(predicted, y, known))
        return [np.mean(found) for found in errors.values()]

    results = tabulate([f"{rounds} rounds" for rounds in options.rounds], measure, options)
    for rounds, column in zip(options.rounds, results.T, strict=True):
        print(f"Error ratio after {rounds} rounds: {score(column) / BEST_PEER[rounds]:.3f}")


def book(options):
    """The book benchmark's 12 official splits."""
    results = []
    for name in BOOK:
        X, y = load(options.data, f"book_{name}")
        y = np.unique(y, return_inverse=True)[1]
        with np.load(options.data / f"book_{name}.npz") as data:
            splits = [[keep_labels(y, rows) for rows in data[f"labeled_{n}"]] for n in (10, 100)]
        results.append([np.mean([error(fit(X, p).transduction_, y, p) for p in s]) for s in splits])
    lines = zip([*BOOK, "**Mean**"], [*results, np.mean(results, axis=0)], strict=True)
    print_table(
        ["Set", "10 labels", "100 labels"], ([n, f"{a:.1f}", f"{b:.1f}"] for n, (a, b) in lines)
    )


def many_labels(options):
    """100 labels a class (at most half the rows); then 80% of them, all labeled, and new rows."""

    def measure(X, y):
        repeats = 5 if len(y) < 1000 else 1  # a fifth of a small set is too few rows to score on
        per_class = min(100, len(y) // (2 * y.max() + 2))
        partials = [keep_labels(y, draw_labeled(y, per_class, seed)) for seed in range(repeats)]
        folds = np.random.default_rng(0).permutation(len(y)) % 5
        splits = [np.where(folds == fold, -1, y) for fold in range(repeats)]
        return (
            np.mean([error(fit(X, p).transduction_, y, p) for p in partials]),
            peer_errors(SUPERVISED_PEERS, X, y, partials).min(),
            np.mean([error(fit(X[p != -1], p[p != -1]).predict(X), y, p) for p in splits]),
            peer_errors(SUPERVISED_PEERS, X, y, splits).min(),
        )

    header = ["100 a class", "Best supervised peer", "All labeled", "Best supervised peer"]
    results = tabulate(header, measure, options)
    print("Most points behind:", *(results[:, ::2] - results[:, 1::2]).max(axis=0).round(1))


def rare_class(options):
    """Balanced error when the last class is thinned to at most 2% of the rows."""

    def balanced_error(predicted, y, partial):
        return 100 - 100 * balanced_accuracy_score(y[partial == -1], predicted[partial == -1])

    def measure(X, y):
        rare = np.flatnonzero(y == y.max())
        kept = np.setdiff1d(np.arange(len(y)), rare[max((len(y) - len(rare)) // 49, 5) :])
        X, y = X[kept], y[kept]
        partials = draws(y, 10, options)
        ours = [
            np.mean(
                [balanced_error(fit(X, p, class_weight=w).transduction_, y, p) for p in partials]
            )
            for w in (None, "balanced")
        ]
        return *ours, peer_errors(SUPERVISED_PEERS, X, y, partials, balanced_error).min()

    results = tabulate(["Default", "Balanced weights", "Best supervised peer"], measure, options)
    print("Most points behind:", *(results[:, :2] - results[:, 2:]).max(axis=0).round(1))


def novelty(options):
    """How well the novelty score finds each class in turn, left without labels."""

    def areas(name):
        X, y = load_suite_set(options.data, name)
        for hidden in np.unique(y):
            partial = keep_labels(y, draw_labeled(y, 10, hidden))
            partial[y == hidden] = -1
            yield roc_auc_score(
                (y == hidden)[partial == -1], fit(X, partial).novelty_[partial == -1]
            )

    names = ("pendigits", "usps", "segment")
    print_table(["Set", "Mean AUC"], ([name, float(np.mean([*areas(name)]))] for name in names))


def configure(parser):
    parser.add_argument("--sets", type=lambda text: text.split(","), default=SETS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--rounds", type=int, nargs="+", choices=BEST_PEER, default=[3, 10])
    parser.add_argument("--without", action="append", default=[], help="a peer not to time")


if __name__ == "__main__":
    parts = suite, peers, time_suite, suggestions, book, many_labels, rare_class, novelty
    run(__doc__, *parts, configure=configure)
