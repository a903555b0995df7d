"""Randomized trees: a vote for data in which few columns matter, and which columns those are."""

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier

from semikernel.core.types import Array

N_FOLDS = 8
N_ROUNDS = 6


def tree_vote(
    X: Array, codes: Array, labeled: Array, n_classes: int, seed: int
) -> tuple[Array, Array, Array]:
    """Centered votes for all rows, the same for `labeled` rows held out, and column importances.

    Each tree leaves out one fold of the labels. A bootstrap would leave out over a third, which
    few labels cannot spare.
    """
    random = np.random.RandomState(seed)
    labels = codes[labeled]
    # The copies get no weight. They keep scikit-learn from taking lone labels for a regression.
    known, targets = np.tile(X[labeled], (2, 1)), np.tile(labels, 2)
    tree = ExtraTreeClassifier(max_features=int(1.5 * X.shape[1] ** 0.5), random_state=random)
    votes, held_out = (np.zeros((n, n_classes)) for n in (len(X), len(labels)))
    importances = np.full(X.shape[1], 1e-9)
    with config_context(skip_parameter_validation=True):
        for _ in range(N_ROUNDS):
            folds = np.lexsort((random.rand(len(labels)), labels)).argsort() % N_FOLDS
            for fold in range(N_FOLDS):
                weights = np.concatenate([folds != fold, np.zeros(len(labels))])
                tree.fit(known, targets, sample_weight=weights, check_input=False)
                vote = tree.predict_proba(X, check_input=False)
                votes[:, tree.classes_] += vote
                held_out[:, tree.classes_] += vote[labeled] * (folds == fold)[:, None]
                importances += tree.feature_importances_
    shares = np.bincount(labels, minlength=n_classes) / len(labels)
    return votes / (N_ROUNDS * N_FOLDS) - shares, held_out / N_ROUNDS - shares, importances
