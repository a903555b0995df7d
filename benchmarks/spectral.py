"""KSC, MSS-KSC and the feature maps: accuracy beside the published figures, speed and memory."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import generate, isolated, keep_labels, load, print_table, run, timed
from sklearn.cluster import SpectralClustering
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from semikernel import KSC, MSSKSC, MSSKSCClustering, save
from semikernel import load as load_model
from semikernel.features import Nystrom
from semikernel.kernels import RBF

SMALL = {"wine": 0.96, "iris": 0.89, "zoo": 0.93, "seeds": 0.90}
#: Set, labeled rows, unlabeled rows, published accuracy.
LARGE = [
    ("shuttle", 8000, 24_000, 0.995),
    ("ijcnn1", 16_000, 80_000, 0.955),
    ("skin", 32_000, 160_000, 0.998),
    ("cod_rna", 8000, 40_000, 0.959),
    ("covertype", 8000, 40_000, 0.732),
    ("susy", 8000, 16_000, 0.783),
    ("shuttle", 4000, 12_000, 0.993),
    ("ijcnn1", 4000, 20_000, 0.935),
    ("skin", 8000, 40_000, 0.997),
]
APPROXIMATIONS = ("nystrom", "reduced", "fourier")
N_ROWS, N_COLUMNS, GAMMA = 400_000, 18, 1 / 18


def standardized(options, name):
    """A set in shuffled order."""
    X, y = load(options.data, name)
    order = np.random.default_rng(0).permutation(len(y))
    return scale(X[order].astype(float)), y[order]


def generated(n, labeled_share=0.1):
    """X, y and partly labeled y for n rows, then X and y for 20,000 more."""
    X, y = generate(n + 20_000, N_COLUMNS)
    X = scale(X)
    return X[:n], y[:n], keep_labels(y[:n], np.arange(int(labeled_share * n))), X[n:], y[n:]


def fixed(rank=1000, **parameters):
    return MSSKSC(RBF(GAMMA), gamma1=0.5, gamma2=1.0, rank=rank, **parameters)


def small(options):
    """20% labeled, 60% unlabeled and 20% test rows, by class; the mean of 20 seeds."""

    def accuracy(X, y, seed):
        split = partial(train_test_split, random_state=seed)
        train, test = split(np.arange(len(y)), test_size=0.2, stratify=y)
        labeled, _ = split(train, train_size=0.25, stratify=y[train])
        return MSSKSC().fit(X[train], keep_labels(y, labeled)[train]).score(X[test], y[test])

    def row(name):
        X, y = standardized(options, name)
        scores = [accuracy(X, y, seed) for seed in range(20)]
        return name, SMALL[name], np.mean(scores), np.std(scores, ddof=1) / 20**0.5

    print_table(["set", "published", "ours", "standard error"], map(row, SMALL))


def large(options):
    def row(name, n_labeled, n_unlabeled, published):
        X, y = standardized(options, name)
        n = n_labeled + n_unlabeled
        given, test = keep_labels(y, np.arange(n_labeled))[:n], slice(n, n + 50_000)
        models = (MSSKSC(approximation=kind).fit(X[:n], given) for kind in APPROXIMATIONS)
        scores = (f"{model.score(X[test], y[test]):.4f}" for model in models)
        return name, f"{n_labeled:,} / {n_unlabeled:,}", published, *scores

    header = ["set", "labeled / unlabeled", "published", *APPROXIMATIONS]
    print_table(header, (row(*protocol) for protocol in LARGE))


def discovery(options):
    """Half of the classes get 10 labels each, and the others none; the mean of 5 seeds."""

    def indexes(X, y, seed):
        random, classes = np.random.default_rng(seed), np.unique(y)
        known = random.choice(classes, len(classes) // 2, replace=False)
        labeled = np.concatenate([random.permutation(np.flatnonzero(y == c))[:10] for c in known])
        given, unlabeled = keep_labels(y, labeled), np.setdiff1d(np.arange(len(y)), labeled)
        models = (kind(len(classes), random_state=seed) for kind in (KSC, MSSKSCClustering))
        found = (model.fit_predict(X, given)[unlabeled] for model in models)
        return [adjusted_rand_score(y[unlabeled], clusters) for clusters in found]

    def row(name):
        X, y = load(options.data, name)
        return name, *np.mean([indexes(X, y, seed) for seed in range(5)], axis=0)

    print_table(["set", "KSC", "MSSKSCClustering"], map(row, ["pendigits", "usps"]))


def peer_speed(options):
    """Against Nystroem + RidgeClassifier, which gets every row's label and so the same rows."""
    X, y, given, X_test, y_test = generated(N_ROWS)

    def row(rank, dtype):
        rows, cells, more = X.astype(dtype), [], 0 if rank >= 1000 else 4
        peer = make_pipeline(
            Nystroem(gamma=GAMMA, n_components=rank, random_state=0), RidgeClassifier()
        )
        for model, labels, repeats in ((fixed(rank), given, 3 + more), (peer, y, 1 + more)):
            fit = timed(partial(model.fit, rows, labels), repeats)[0]
            predict = timed(partial(model.predict, rows), repeats)[0]
            cells.append((fit, predict, model.score(X_test.astype(dtype), y_test)))
        (fit, predict, accuracy), (peer_fit, peer_predict, peer_accuracy) = cells
        ratios = (f"{peer_fit / fit:.1f}x", f"{peer_predict / predict:.1f}x")
        return rank, dtype, fit, peer_fit, predict, peer_predict, *ratios, accuracy, peer_accuracy

    header = ["m", "dtype", "fit", "peer", "predict", "peer", "fit", "predict", "accuracy", "peer"]
    ranks = [options.rank] if options.rank else [200, 1000]
    print_table(header, (row(m, dtype) for m in ranks for dtype in ("float32", "float64")))


def blas(options):
    """Against BᵀB alone, in float32 blocks of 4,000 rows, timed in turn with the fits."""
    block = np.random.default_rng(0).random((4000, 1000), np.float32)

    def update():
        for _ in range(N_ROWS // len(block)):
            block.T @ block

    def row(share):
        X, _, given, *_ = generated(N_ROWS, share)
        calls = (update, partial(fixed().fit, X, given))
        bare, fit = np.median([[timed(call, 1)[0] for call in calls] for _ in range(3)], axis=0)
        return f"{share:.0%}", fit, bare, f"{fit / bare:.2f}x"

    print_table(["labeled", "fit", "bare update", "ratio"], map(row, [0.01, 0.1]))


def tuning(options):
    """The default fit against a fit that is given what the default chose."""

    def row(rank, share):
        X, _, given, X_test, y_test = generated(N_ROWS, share)
        tuned, model = timed(partial(MSSKSC(rank=rank).fit, X, given), 1 + 2 * (rank < 1000))
        told = MSSKSC(model.kernel_, gamma1=model.gamma1_, gamma2=model.gamma2_, rank=rank)
        plain = timed(partial(told.fit, X, given), 1 + 2 * (rank < 1000))[0]
        labels = f"{int(share * N_ROWS):,}"
        return rank, labels, tuned, plain, f"{tuned / plain:.2f}x", model.score(X_test, y_test)

    header = ["m", "labels", "tuned", "given", "ratio", "accuracy"]
    print_table(header, (row(m, share) for m in (1000, 200) for share in (0.0005, 0.1)))


def clustering(options):
    X, y = load(options.data, "pendigits")
    rows = np.random.default_rng(0).choice(len(y), 6000, replace=False)
    X, y = scale(X[rows].astype(float)), y[rows]

    def row(model):
        seconds, clusters = timed(partial(model.fit_predict, X))
        return repr(model), seconds, adjusted_rand_score(y, clusters)

    models = [KSC(10), KSC(10, RBF(0.25)), SpectralClustering(10, gamma=0.25, random_state=0)]
    print_table(["model", "seconds", "adjusted Rand index"], map(row, models))


def features(options):
    """`fit_transform` on the same landmarks, and the error of the kernel on 1,000 rows."""
    X = generated(100_000)[0]

    def row(rank, dtype):
        rows, peer = X.astype(dtype), Nystroem(gamma=GAMMA, n_components=rank, random_state=0)
        peer_seconds, peer_features = timed(partial(peer.fit_transform, rows))
        ours = Nystrom(RBF(GAMMA), landmarks=peer.components_)
        seconds, our_features = timed(partial(ours.fit_transform, rows))
        exact = rbf_kernel(X[:1000], gamma=GAMMA)
        errors = (
            np.abs(F[:1000] @ F[:1000].T - exact).mean() for F in (our_features, peer_features)
        )
        ratio = f"{peer_seconds / seconds:.1f}x"
        return rank, dtype, seconds, peer_seconds, ratio, *(f"{error:.2e}" for error in errors)

    header = ["m", "dtype", "Nystrom", "Nystroem", "ratio", "error", "peer's error"]
    print_table(header, (row(m, dtype) for m in (200, 1000) for dtype in ("float32", "float64")))


def mapped(options):
    """The default fit on a memory-mapped float32 file, with 1% of the rows labeled."""
    X, y, given, X_test, y_test = generated(10_000_000, 0.01)
    given = np.random.default_rng(0).permutation(given >= 0) * (y + 1) - 1
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "X.npy"), X.astype(np.float32))
        np.save(Path(folder, "y.npy"), given)

        def row(n):
            (seconds, labeling), peak = isolated(_fit_mapped, folder, n)
            beyond = peak - n * (4 * N_COLUMNS + 8 + 8) / 1e6  # X, y and transduction_
            accuracy = load_model(Path(folder, "model.skm")).score(X_test, y_test)
            return f"{n:,}", seconds, labeling, f"{beyond:.0f}", accuracy

        header = ["rows", "fit", "transduction_", "MB beyond files and result"]
        print_table([*header, "accuracy"], map(row, [1_000_000, 3_000_000, 10_000_000]))


def _fit_mapped(folder, n):
    X, y = (np.load(Path(folder, f"{name}.npy"), mmap_mode="r")[:n] for name in "Xy")
    seconds, model = timed(partial(MSSKSC().fit, X, y), 1)
    labeling = timed(lambda: model.transduction_, 1)[0]
    save(model, Path(folder, "model.skm"))
    return seconds, labeling


def gpu(options):
    """On the device against NumPy on the same machine, and against sums in float64."""
    from semikernel.spectral.solvers import PrimalSolver
    from semikernel.spectral.sums import graph_sums, label_sums

    X, _, given, *_ = generated(5000)
    fixed(device=options.device).fit(X, given)  # starts CUDA

    def float64_scores(model, X, given, X_test):
        features = Nystrom(landmarks=model.basis_.landmarks_).approximate(model.kernel_, X)
        system = PrimalSolver(features, graph_sums(features, X, np.float64))
        system.set_label_sums(label_sums(features, X, given, 2))
        return features.basis(X_test) @ system.solve(0.5, 1.0, False).weights[:, 1]

    def row(n, rank):
        X, _, given, X_test, y_test = generated(n)
        on_host = timed(partial(fixed(rank).fit, X, given), 1)[0]
        seconds, model = timed(partial(fixed(rank, device=options.device).fit, X, given))
        scores, exact = model.decision_function(X_test), float64_scores(model, X, given, X_test)
        checks = f"{np.abs(scores - exact).max():.1e}", f"{np.mean(scores * exact > 0):.5f}"
        return f"{n:,}", rank, seconds, on_host, *checks, model.score(X_test, y_test)

    header = ["rows", "m", "device", "NumPy", "largest score error", "same class", "accuracy"]
    sizes = [(400_000, 1000), (4_000_000, 1000), (1_000_000, 4000)]
    print_table(header, (row(*size) for size in sizes))


def configure(parser):
    parser.add_argument("--rank", type=int, help="only this m in peer_speed")
    parser.add_argument("--device", default="cuda", help="torch device for gpu")


if __name__ == "__main__":
    parts = (small, large, discovery, peer_speed, blas, tuning, clustering, features, mapped, gpu)
    run(__doc__, *parts, configure=configure)
