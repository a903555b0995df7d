"""The few-label suite: its data sets, its score and its eight peers."""

import warnings

import numpy as np
from common import load
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC

SETS = [
    *("iris", "wine", "seeds", "sonar", "australian", "segment", "satimage", "pendigits"),
    *("optdigits", "letter", "magic", "spambase", "shuttle", "covertype", "sensorless"),
    *("gas_drift", "har", "isolet1", "cnae9", "mfeat:fac", "mfeat:fou", "usps", "coil20", "mnist"),
]
#: Half of the sets, to tune on while the others confirm.
DEVELOPMENT = SETS[::2]
SEEDS = range(5)
#: The best peer's score, in percent, by labels a class: Poisson learning, then extra trees.
BEST_PEER = {3: 22.6, 10: 15.1}
SCALERS = (StandardScaler, MinMaxScaler)


def load_suite_set(folder, name):
    """At most 6,000 rows, without classes of under 12 rows; classes are numbered from 0."""
    X, y = load(folder, name)
    if len(y) > 6000:
        kept = np.random.default_rng(0).choice(len(y), 6000, replace=False)
        X, y = X[kept], y[kept]
    _, y, counts = np.unique(y, return_inverse=True, return_counts=True)
    kept = counts[y] >= 12
    return X[kept], np.unique(y[kept], return_inverse=True)[1]


def error(predicted, y, partial):
    """Percent wrong among the unlabeled rows."""
    return 100 * np.mean((predicted != y)[partial == -1])


def calibration_error(probabilities, y, partial):
    """The expected calibration error in 10 equal bins, in percent, on the unlabeled rows."""
    confidence = probabilities[partial == -1].max(axis=1)
    is_right = (probabilities.argmax(axis=1) == y)[partial == -1]
    gaps = np.bincount(np.minimum(10 * confidence, 9).astype(int), confidence - is_right)
    return 100 * np.abs(gaps).sum() / len(confidence)


def score(errors):
    """The geometric mean of the sets' errors, each floored at 0.5%."""
    return float(np.exp(np.log(np.maximum(errors, 0.5)).mean()))


def supervised(make):
    return lambda X, y: make().fit(X[y != -1], y[y != -1]).predict(X)


def spreading(**options):
    return lambda X, y: LabelSpreading("knn", **options).fit(X, y).transduction_


def self_training(X, y):
    return SelfTrainingClassifier(LogisticRegression()).fit(X, y).predict(X)


def graph_learning(method):
    def label(X, y):
        import graphlearning

        labeled = np.flatnonzero(y != -1)
        model = getattr(graphlearning.ssl, method)(graphlearning.weightmatrix.knn(X, 10))
        return model.fit_predict(labeled, y[labeled])

    return label


SUPERVISED_PEERS = {
    "SVC": supervised(lambda: SVC(C=10)),
    "logistic regression": supervised(LogisticRegression),
    "extra trees": supervised(lambda: ExtraTreesClassifier(random_state=0)),
}
PEERS = SUPERVISED_PEERS | {
    "label spreading": spreading(),
    "label spreading, tuned": spreading(n_neighbors=10, alpha=0.9),
    "self-training": self_training,
    "Laplace learning": graph_learning("laplace"),
    "Poisson learning": graph_learning("poisson"),
}


def run_peer(peer, X, partial):
    """The peer's label for each row, without its warnings about convergence."""
    with warnings.catch_warnings(action="ignore"):
        return peer(X, partial)
