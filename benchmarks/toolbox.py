"""Kernels and learners: accuracy with few labels, speed beside peers, and memory at scale."""

import warnings
from functools import partial

import common
import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.ensemble import VotingClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.manifold import Isomap
from sklearn.metrics import adjusted_rand_score, pairwise
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import SVC

import semikernel as sk
from semikernel import datasets, kernels
from semikernel.core.rows import dense
from semikernel.kernels import RBF, Geodesic, Linear

BOOK_SETS = ["g241c", "g241d", "digit1", "usps", "coil", "bci", "text"]
KERNELS = ["Linear", "Polynomial", "RBF", "Laplacian"]
KERNELS += ["Neighborhood", "BaggedCluster", "Geodesic", "Spectral"]
LEARNERS = {
    "KernelCentroid": sk.KernelCentroid,
    "KernelKNN": sk.KernelKNN,
    "LSSVM": sk.LSSVM,
    "KernelClassifier(SVC)": partial(sk.KernelClassifier, SVC(C=10)),
}


def toys(options):
    """kNN with one label a class; accuracy on unlabeled rows, over 20 seeds."""

    def accuracy(make, name, seed):
        X, y = make(500, noise=0.05, random_state=seed)
        given = datasets.hide_labels(y, random_state=seed)
        model = sk.KernelKNN(getattr(kernels, name)()).fit(X, given)
        return model.score(X[given < 0], y[given < 0])

    names = ["RBF", "Geodesic"]
    makers = [datasets.make_two_moons, datasets.make_linked, datasets.make_concentric]
    rows = (
        [make.__name__, *(np.mean([accuracy(make, k, seed) for seed in range(20)]) for k in names)]
        for make in makers
    )
    common.print_table(["Set", *names], rows)


def book(options):
    """Mean error in percent over the seven sets and their 12 splits, at 10 and 100 labels."""

    def errors(kernel_name, set_name):
        with np.load(options.data / f"book_{set_name}.npz") as data:
            X, y, splits = data["X"], data["y"], [data["labeled_10"], data["labeled_100"]]
        X = sp.csr_array(X) if np.mean(X != 0) < 0.1 else X
        # No kernel sees labels, so one Gram matrix serves every learner and split.
        kernel = kernels.Precomputed(getattr(kernels, kernel_name)().fit(X)(X)).freeze()
        numbers = np.arange(len(y))[:, None]

        def error(learner, labeled):
            model = learner(kernel).fit(numbers[labeled], y[labeled])
            return 100 * np.delete(model.predict(numbers) != y, labeled).mean()

        return [
            [np.mean([error(learner, labeled) for labeled in size]) for size in splits]
            for learner in LEARNERS.values()
        ]

    def row(name):
        means = np.mean([errors(name, set_name) for set_name in BOOK_SETS], axis=0)
        return [name, *(f"{few:.1f} / {many:.1f}" for few, many in means)]

    common.print_table(["Kernel", *LEARNERS], map(row, KERNELS))


def pendigits(options):
    X, y = common.load(options.data, "pendigits")
    rows = np.random.default_rng(0).choice(len(y), 6000, replace=False)
    return scale(X[rows].astype(float)), y[rows]


def kmeans(options):
    """Ten clusters under one RBF kernel. The objective is exact, and the mean of three seeds."""
    from tslearn.clustering import KernelKMeans

    X, _ = pendigits(options)
    gamma = RBF().fit(X).gamma_
    gram = pairwise.rbf_kernel(X, gamma=gamma)

    def row(name, model):
        fits = (partial(clone(model).set_params(random_state=s).fit, X) for s in range(3))
        seconds, models = zip(*(common.timed(fit, 1) for fit in fits), strict=True)
        members = np.eye(10)[[model.labels_ for model in models]]
        objective = len(X) - np.mean([((gram @ m * m).sum(0) / m.sum(0)).sum() for m in members])
        return name, np.median(seconds), objective

    peer = KernelKMeans(10, kernel="rbf", kernel_params={"gamma": gamma})
    models = {"KernelKMeans": sk.KernelKMeans(n_clusters=10), "tslearn": peer}
    common.print_table(["Model", "Seconds", "Objective"], (row(*item) for item in models.items()))


def geodesic(options):
    """`fit_transform`; accuracy of the nearest of 10 labels a class, over five draws."""
    X, y = pendigits(options)

    def row(name, model, repeats):
        seconds, features = common.timed(partial(model.fit_transform, X), repeats)
        draws = (common.draw_labeled(y, 10, seed) for seed in range(5))
        hits = (
            np.delete(KNeighborsClassifier(1).fit(features[i], y[i]).predict(features) == y, i)
            for i in draws
        )
        return name, seconds, np.mean(list(hits))

    models = [("Geodesic", Geodesic(), 3), ("Isomap", Isomap(n_neighbors=10, n_components=20), 1)]
    common.print_table(["Model", "Seconds", "Accuracy"], (row(*model) for model in models))


def matrices(options):
    """One kernel matrix of 10,000 × 1,000 rows, in milliseconds."""
    random = np.random.default_rng(0)
    inputs = {
        "20 columns": random.random((10_000, 20)),
        "8-bin histograms": random.multinomial(25, random.dirichlet([0.3] * 8, 10_000)) / 25,
    }
    peers = {
        "Polynomial": partial(pairwise.polynomial_kernel, degree=2),
        "RBF": pairwise.rbf_kernel,
        "Laplacian": pairwise.laplacian_kernel,
        "ChiSquared": pairwise.chi2_kernel,
    }

    def row(name, shape):
        X = inputs[shape]
        both = getattr(kernels, name)().fit(X), peers[name]
        seconds = (common.timed(partial(kernel, X, X[:1000]), 7)[0] for kernel in both)
        return name, shape, *(round(1e3 * each) for each in seconds)

    cases = [*((name, "20 columns") for name in peers), ("ChiSquared", "8-bin histograms")]
    row(*cases[-1])  # a new process is slow for its first second
    common.print_table(["Kernel", "Rows", "Ours", "scikit-learn"], (row(*case) for case in cases))


def _shape(options, name):
    """Training rows, partial labels, test rows and their classes."""
    source, n_labeled = {
        "small": ("wine", 30),
        "narrow": ("magic", 500),
        "wide": ("usps", 500),
        "sparse": ("news_basehock", 200),
        "many classes": ("letter", 520),
        "many labels": ("ijcnn1", 10_000),
    }[name]
    X, y = common.load(options.data, source)
    order = np.random.default_rng(0).permutation(len(y))[: 2 * max(3000, 2 * n_labeled)]
    X, y, half = X[order].astype(float), y[order], len(order) // 2
    X = sp.csr_matrix(np.log1p(dense(X))) if name == "sparse" else scale(X)
    return X[:half], common.keep_labels(y[:half], np.arange(n_labeled)), X[half:], y[half:]


def _pairs(X, n_classes):
    gamma, logistic = RBF().fit(X).gamma_, LogisticRegression(max_iter=300)
    features = Nystroem(gamma=gamma, n_components=1000, random_state=0)
    members = [
        ("linear", logistic),
        ("other", KNeighborsClassifier() if sp.issparse(X) else GaussianNB()),
    ]
    return {
        "KernelCentroid(Linear)": (sk.KernelCentroid(Linear()), NearestCentroid()),
        "KernelKNN": (sk.KernelKNN(n_neighbors=5), KNeighborsClassifier()),
        "LSSVM(Linear)": (sk.LSSVM(Linear(), ridge=1), RidgeClassifier()),
        "LSSVM": (sk.LSSVM(), make_pipeline(features, RidgeClassifier())),
        "KernelClassifier(SVC)": (sk.KernelClassifier(SVC()), SVC(gamma=gamma)),
        "KernelKMeans(Linear)": (
            sk.KernelKMeans(Linear(), n_classes),
            KMeans(n_classes, n_init=5, random_state=0),
        ),
        "SelfTraining": (sk.SelfTraining(logistic), SelfTrainingClassifier(logistic)),
        "Committee": (
            sk.Committee(members),
            SelfTrainingClassifier(VotingClassifier(members, voting="soft")),
        ),
    }


def _measure(model, X, given, X_test, y_test):
    """Milliseconds to fit, to predict all test rows and to predict one; then the quality."""
    is_clusterer = "n_clusters" in model.get_params()
    if not (
        is_clusterer or isinstance(model, SelfTrainingClassifier) or hasattr(model, "unlabeled")
    ):
        X, given = X[given >= 0], given[given >= 0]
    calls = (
        partial(model.fit, X, given),
        partial(model.predict, X_test),
        partial(model.predict, X_test[:1]),
    )
    times = []
    for call in calls:
        first = common.timed(call, 1)[0]
        times.append(1e3 * (first if first > 0.1 else common.timed(call, 3)[0]))
    predicted = model.predict(X_test)
    return *times, adjusted_rand_score(y_test, predicted) if is_clusterer else np.mean(
        predicted == y_test
    )


def peers(options):
    """Each learner beside its nearest peer in scikit-learn; every cell is ours / theirs."""
    shapes = ["small", "narrow", "wide", "sparse", "many classes", "many labels"]
    data = {name: _shape(options, name) for name in shapes}
    pairs = {name: _pairs(X, len(set(y))) for name, (X, _, _, y) in data.items()}

    def row(learner, shape):
        *times, quality = zip(
            *(_measure(m, *data[shape]) for m in pairs[shape][learner]), strict=True
        )
        cells = (" / ".join(f"{ms:.{int(ms < 10)}f}" for ms in pair) for pair in times)
        return learner, shape, *cells, "{:.3f} / {:.3f}".format(*quality)

    header = ["Learner", "Data", "Fit, ms", "Predict, ms", "One row, ms", "Accuracy"]
    learners = options.only or pairs["small"]
    common.print_table(header, (row(learner, shape) for learner in learners for shape in shapes))


def _at_scale(model, n, n_labeled):
    X, y = common.generate(n, n_classes=3)
    if isinstance(getattr(model, "kernel", None), kernels.ChiSquared):
        X -= X.min(axis=0)
    fit = common.timed(partial(model.fit, X, common.keep_labels(y, np.arange(n_labeled))), 1)[0]
    predict, predicted = common.timed(partial(model.predict, X), 1)
    is_scored = n_labeled < n and hasattr(model, "classes_")
    return fit, predict, np.mean((predicted == y)[n_labeled:]) if is_scored else ""


def large(options):
    """200,000 rows of 20 columns and three classes, each model in a process of its own."""
    n, few = 200_000, 1000
    logistic = LogisticRegression()
    cases = {
        f"LSSVM({k})": (sk.LSSVM(getattr(kernels, k)()), few) for k in [*KERNELS, "ChiSquared"]
    }
    cases["LSSVM(Custom)"] = sk.LSSVM(partial(pairwise.rbf_kernel, gamma=0.01)), few
    cases |= {name: (make(), few) for name, make in LEARNERS.items() if name != "LSSVM"}
    cases |= {
        "KernelKMeans": (sk.KernelKMeans(), 0),
        "SelfTraining": (sk.SelfTraining(logistic), few),
        "Committee": (sk.Committee([logistic, GaussianNB()]), few),
        "KernelCentroid, all labeled": (sk.KernelCentroid(), n),
        "KernelKNN, all labeled": (sk.KernelKNN(), n),
        "LSSVM, all labeled": (sk.LSSVM(), n),
        "KernelClassifier(logistic), all labeled": (sk.KernelClassifier(logistic), n),
    }

    def row(name):
        model, n_labeled = cases[name]
        result, peak = common.isolated(_at_scale, model, n, n_labeled)
        return name, *result, round(peak)

    header = ["Model", "Fit, s", "Predict, s", "Accuracy", "Peak MB"]
    common.print_table(header, map(row, options.only or cases))


def configure(parser):
    parser.add_argument("--only", action="append", help="a row name of `peers` or `large`")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    common.run(__doc__, toys, book, kmeans, geodesic, matrices, peers, large, configure=configure)
