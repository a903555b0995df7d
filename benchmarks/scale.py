"""Time and memory of the default classifier on large and oddly shaped data."""

import numpy as np
import scipy.sparse as sp
from common import draw_labeled, generate, isolated, keep_labels, load, print_table, run, timed
from suite import PEERS, error, run_peer

import semikernel as sk


def label(X, partial):
    return sk.SemiKernelClassifier().fit(X, partial).transduction_


def label_mnist(folder, method, seed):
    X, y = load(folder, "mnist")
    partial = keep_labels(y, draw_labeled(y, 10, seed))
    peer = PEERS.get(method, label)
    run_peer(peer, X[:300], y[:300])  # imports and compiles
    seconds, predicted = timed(lambda: run_peer(peer, X, partial), repeats=1)
    return seconds, error(predicted, y, partial)


def mnist(options):
    """All 70,000 rows with 100 labels: the median time and the mean error of three draws."""

    def lines():
        for method in options.methods:
            runs, peaks = zip(
                *(isolated(label_mnist, options.data, method, s) for s in range(3)), strict=True
            )
            seconds, errors = np.transpose(runs)
            yield method, f"{np.median(seconds):.1f}", f"{errors.mean():.1f}", f"{max(peaks):.0f}"

    print_table(["Method", "Seconds", "Error, %", "Peak MB"], lines())


def label_generated(n):
    X, y = generate(1_000_000)
    X, y = X[:n].copy(), y[:n]
    partial = keep_labels(y, np.arange(200))
    seconds, predicted = timed(lambda: label(X, partial), repeats=1)
    return seconds, error(predicted, y, partial)


def million(options):
    """The first rows of one generated set of 20 columns, with the same 200 labels."""
    runs = ((n, *isolated(label_generated, n)) for n in (10_000, 100_000, 1_000_000))
    lines = ([f"{n:,}", f"{s:.1f}", f"{wrong:.1f}", f"{mb:.0f}"] for n, (s, wrong), mb in runs)
    print_table(["Rows", "Seconds", "Error, %", "Peak MB"], lines)


def shaped_sets():
    """Name, X, y and the number of labels."""
    yield "Small: 300 × 20", *generate(300), 30
    X, y = generate(20_000, n_classes=3)
    yield "Narrow: 20,000 × 3", X[:, :3], y, 100
    yield "Wide: 3,000 × 5,000", *generate(3000, 5000), 100
    random = np.random.default_rng(0)
    words = (
        random.zipf(1.3, (20_000, 40)) + 7 * y[:, None] * (random.random((20_000, 40)) < 0.2)
    ) % 50_000
    counts = sp.csr_array((np.ones(words.size), (np.repeat(np.arange(20_000), 40), words.ravel())))
    yield "Sparse: 4,000 × 50,000", counts[:4000], y[:4000], 100
    yield "100 classes: 20,000 × 20", *generate(20_000, n_classes=100), 1000
    yield "10,000 labels: 20,000 × 20", X, y, 10_000


def shapes(options):
    """Fitting and predicting, beside scikit-learn's label spreading."""

    def lines():
        from sklearn.semi_supervised import LabelSpreading

        for name, X, y, n_labels in shaped_sets():
            partial, line = keep_labels(y, np.arange(n_labels)), [name]
            for model in (
                sk.SemiKernelClassifier(),
                LabelSpreading("knn", n_neighbors=10, alpha=0.9),
            ):
                fitting, _ = timed(lambda: run_peer(model.fit, X, partial), repeats=1)  # noqa: B023
                many, _ = timed(lambda: model.predict(X[:3000]), repeats=1)  # noqa: B023
                one, _ = timed(lambda: model.predict(X[:1]), repeats=5)  # noqa: B023
                wrong = error(model.transduction_, y, partial)
                line.append(
                    f"{fitting:.2f} s, {1e3 * many:.0f} ms, {1e3 * one:.1f} ms, {wrong:.1f}%"
                )
            yield line

    print("Each cell: fit, predict 3,000 rows, predict one row, error.\n")
    print_table(["Data", "SemiKernelClassifier", "LabelSpreading"], lines())


def configure(parser):
    methods = ["SemiKernelClassifier", "Poisson learning"]
    parser.add_argument("--methods", type=lambda text: text.split(","), default=methods)


if __name__ == "__main__":
    run(__doc__, mnist, million, shapes, configure=configure)
