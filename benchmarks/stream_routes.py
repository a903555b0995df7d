"""Two other ways to update MSS-KSC, against which IncrementalMSSKSC was chosen."""

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from semikernel.core.labels import sign_codes
from semikernel.features import Nystrom
from semikernel.kernels import RBF
from semikernel.spectral.primal import Primal
from semikernel.spectral.sums import graph_sums, label_sums

GAMMA1, GAMMA2 = 0.5, 10.0


class DecayedSums:
    """The primal sums on landmarks from the first batch, multiplied by `keep` at each batch."""

    def __init__(self, n_classes, gamma, keep):
        self.n_classes, self.gamma, self.keep = n_classes, gamma, keep
        self.labels = None

    def partial_fit(self, X, y):
        if self.labels is None:
            self.features = Nystrom(RBF(self.gamma), rank=200).fit(X)
            self.system = Primal(self.features, graph_sums(self.features, X, np.float64))
        if (y >= 0).any():
            new = label_sums(self.features, X, y, self.n_classes)
            old = self.labels or [0] * len(new)
            self.labels = new._make(self.keep * a + b for a, b in zip(old, new, strict=True))
            self.system.set_label_sums(self.labels)
            self.weights = self.system.solve(GAMMA1, GAMMA2, intercept=False).weights

    def predict(self, X):
        return (self.features.basis(X) @ self.weights).argmax(axis=1)


class OneStepAlphas:
    """Each new row gets its α from one step, and joins the nearest of 400 representatives."""

    def __init__(self, n_classes, gamma, keep):
        self.n_classes, self.gamma, self.keep = n_classes, gamma, keep
        self.means = None

    def partial_fit(self, X, y):
        codes = sign_codes(y, self.n_classes)
        if self.means is None:
            gram = rbf_kernel(X, gamma=self.gamma)
            r = GAMMA1 / gram.sum(axis=1) - GAMMA2 * (y >= 0)
            self.sums = np.linalg.solve(np.eye(len(X)) - r[:, None] * gram, GAMMA2 * codes)
            self.means, self.counts = X.copy(), np.ones(len(X))
            return
        self.sums, self.counts = self.keep * self.sums, self.keep * self.counts
        for x, code, label in zip(X, codes, y, strict=True):
            values = np.exp(-self.gamma * np.square(self.means - x).sum(axis=1))
            r = GAMMA1 / (values @ self.counts + 1) - GAMMA2 * (label >= 0)
            alpha = (r * values @ self.sums + GAMMA2 * code) / (1 - r)
            if label >= 0 and len(self.means) < 400:
                self.means, self.sums = np.vstack([self.means, x]), np.vstack([self.sums, alpha])
                self.counts = np.r_[self.counts, 1]
                continue
            j = values.argmax()
            self.sums[j] += alpha
            self.counts[j] += 1
            self.means[j] += (x - self.means[j]) / self.counts[j]

    def predict(self, X):
        return (rbf_kernel(X, self.means, gamma=self.gamma) @ self.sums).argmax(axis=1)
