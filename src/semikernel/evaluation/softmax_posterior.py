"""Bayesian softmax regression with a few coefficients, by Laplace's approximation."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import log_softmax

from semikernel.core.types import Array

_MAX_STEPS, _TOLERANCE = 50, 1e-5


@dataclass(frozen=True)
class NormalPosterior:
    mode: Array
    #: The upper Cholesky factor of the precision.
    root: Array

    def draws(self, normals: Array) -> Array:
        """A draw for each row of `normals`. Its last entry depends on the last normal alone."""
        return self.mode + solve_triangular(self.root, normals.T).T


def fit_softmax(
    logits: Array, design: sp.csr_array, codes: Array, weights: Array, prior_spread: Array
) -> NormalPosterior:
    """The posterior of θ, where row i has class c with odds exp(logits[i, c] + design[i·Q + c] θ).

    The prior is normal around 0, and each row's likelihood is raised to its weight.
    """
    n, n_classes = logits.shape
    precision, observed = prior_spread**-2.0, np.arange(n) * n_classes + codes
    row_sums = sp.kron(sp.eye_array(n), np.ones((1, n_classes)), format="csr")

    def evaluate(theta: Array) -> tuple[float, Array]:
        logs = log_softmax(logits + (design @ theta).reshape(logits.shape), axis=1).ravel()
        return precision @ theta**2 / 2 - weights @ logs[observed], np.exp(logs)

    theta = np.zeros(len(precision))
    loss, chances = evaluate(theta)
    for _ in range(_MAX_STEPS):  # Newton's method
        weighted = sp.diags_array(chances) @ design
        means = (row_sums @ weighted).toarray()
        gradient = precision * theta + weights @ means - weights @ design[observed]
        squares = design.T @ (sp.diags_array(np.repeat(weights, n_classes)) @ weighted)
        means *= np.sqrt(weights)[:, None]
        root = cholesky(squares.toarray() - means.T @ means + np.diag(precision))
        step = cho_solve((root, False), gradient)
        if gradient @ step < _TOLERANCE:
            break
        while (trial := evaluate(theta - step))[0] > loss:
            step /= 2
        theta, (loss, chances) = theta - step, trial
    return NormalPosterior(theta, root)
