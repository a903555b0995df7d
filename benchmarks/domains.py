"""The two-domain protocols and their SVC peers."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
from common import keep_labels, load
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize, scale
from sklearn.svm import SVC

VIEWS = ["fac", "fou", "kar", "mor", "pix", "zer"]
OFFICE_PAIRS = list(permutations(["amazon", "caltech", "dslr", "webcam"], 2))


class Task(NamedTuple):
    """What a method may see (-1 is unlabeled), and the target rows on which it is scored."""

    X: np.ndarray
    y: np.ndarray
    X_source: np.ndarray
    y_source: np.ndarray
    pairs: np.ndarray | None
    X_test: np.ndarray
    y_test: np.ndarray

    def fit(self, model):
        source = {"X_source": self.X_source, "y_source": self.y_source}
        return model.fit(self.X, self.y, **source, pairs=self.pairs)

    def accuracy(self, fitted):
        return float(np.mean(fitted.predict(self.X_test) == self.y_test))


def multiple_features(folder, source, target, seed=0):
    """300 pairs, 3 a class labeled; 550 labeled source rows; 550 target rows; 300 test rows."""
    (X_source, y), (X, _) = load(folder, f"mfeat:{source}"), load(folder, f"mfeat:{target}")
    random = np.random.default_rng(seed)
    order = random.permutation(len(y))
    test, paired, source_only, target_only, _ = np.split(order, [300, 600, 1150, 1700])
    labeled = paired[each_class(y[paired], 3, random)]
    in_source, in_target = np.r_[paired, source_only], np.r_[paired, target_only]
    return Task(
        X[in_target].astype(float),
        keep_labels(y, labeled)[in_target],
        X_source[in_source].astype(float),
        keep_labels(y, np.r_[labeled, source_only])[in_source],
        np.column_stack([np.arange(300)] * 2),
        X[test].astype(float),
        y[test],
    )


def office_caltech(folder, source, target, seed=0):
    """8 source and 3 target labels a class, no pairs; scored on the other target rows."""
    (X_source, y_source), (X, y) = (
        load(folder, f"office_caltech_surf:{d}") for d in (source, target)
    )
    X_source, X = (scale(normalize(counts.astype(float), "l1")) for counts in (X_source, X))
    random = np.random.default_rng(seed)
    y_source = keep_labels(y_source, each_class(y_source, 8, random))
    partial = keep_labels(y, each_class(y, 3, random))
    return Task(X, partial, X_source, y_source, None, X[partial < 0], y[partial < 0])


def each_class(y, count, random):
    rows = [random.choice(np.flatnonzero(y == label), count, replace=False) for label in set(y)]
    return np.concatenate(rows)


def svc(X, y, **options):
    """An SVC on the labeled rows, with columns standardized over all rows."""
    scaler = StandardScaler().fit(X)
    return make_pipeline(scaler, SVC(C=10, **options).fit(scaler.transform(X[y >= 0]), y[y >= 0]))


def target_svc(task, **options):
    return svc(task.X, task.y, **options)


def source_svc(task, **options):
    return svc(task.X_source, task.y_source, **options)


def pooled_svc(task, **options):
    return svc(np.vstack([task.X_source, task.X]), np.r_[task.y_source, task.y], **options)


def relayed_svc(task):
    """An SVC on the paired target rows, as labeled by an SVC on the source."""
    source_rows, target_rows = task.pairs.T
    y = task.y.copy()
    y[target_rows] = source_svc(task).predict(task.X_source[source_rows])
    return svc(task.X, np.where(task.y < 0, y, task.y))
