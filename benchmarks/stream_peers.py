"""The peers of IncrementalMSSKSC. Each has `partial_fit` and `predict`, and -1 is unlabeled."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler


class Frozen:
    def partial_fit(self, X, y):
        if not hasattr(self, "forest"):
            self.forest = ExtraTreesClassifier(30, random_state=0).fit(X[y >= 0], y[y >= 0])

    def predict(self, X):
        return self.forest.predict(X)


class LastLabel:
    def partial_fit(self, X, y):
        if (y >= 0).any():
            self.label = y[y >= 0][-1]

    def predict(self, X):
        return np.full(len(X), self.label)


class NearestOfLast:
    """1-nearest-neighbor on the last 200 labels, optionally standardized over all rows so far."""

    def __init__(self, standardize):
        self.scaler, self.X, self.y = StandardScaler(with_std=standardize), [], []

    def partial_fit(self, X, y):
        self.scaler.partial_fit(X)
        self.X, self.y = [*self.X, *X[y >= 0]][-200:], [*self.y, *y[y >= 0]][-200:]

    def predict(self, X):
        nearest = KNeighborsClassifier(1).fit(self.scaler.transform(self.X), self.y)
        return nearest.predict(self.scaler.transform(X))


class RiverForest:
    def __init__(self):
        from river.forest import ARFClassifier

        self.forest = ARFClassifier(seed=0)

    def partial_fit(self, X, y):
        for row, label in zip(X[y >= 0].tolist(), y[y >= 0].tolist(), strict=True):
            self.forest.learn_one(dict(enumerate(row)), label)

    def predict(self, X):
        return np.array([self.forest.predict_one(dict(enumerate(row))) for row in X.tolist()])


class RefittedTrees:
    """scikit-learn's 100 extra trees, refitted on the last 200 labels whenever labels come."""

    def __init__(self):
        self.X, self.y = [], []

    def partial_fit(self, X, y):
        if (y >= 0).any():
            self.X, self.y = [*self.X, *X[y >= 0]][-200:], [*self.y, *y[y >= 0]][-200:]
            self.forest = ExtraTreesClassifier(random_state=0).fit(self.X, self.y)

    def predict(self, X):
        return self.forest.predict(X)
