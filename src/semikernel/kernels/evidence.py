"""Automatic relevance determination: column weights that make the labels likely."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from semikernel.core.labels import one_hot
from semikernel.core.linalg import inverse_definite
from semikernel.core.types import Array

#: The prior's standard deviations, in log weight: of a source, of a column within its source,
#: and of all columns together. Wider ones fit the noise of 50 labels.
SOURCE_SPREAD, COLUMN_SPREAD, COMMON_SPREAD = 1.2, 0.5, 0.5
NOISE_SPREAD = 0.7
#: Keeps a matrix of float32 entries definite when the labels can be fitted exactly.
MIN_NOISE = 0.03
#: Steps of Adam, in prior standard deviations. More steps reach a higher peak, and predict worse.
N_STEPS, STEP_SIZE = 8, 0.7
MOMENTUM, MEMORY, DAMPING = 0.6, 0.8, 0.3


@dataclass(frozen=True)
class Prior:
    """The prior medians of the sum of the sources' weights, and of the noise variance."""

    total_weight: float
    noise: float


Gram = Callable[[Array], tuple[Array, Array | None]]


def maximize_evidence(
    gram: Gram, features: Array, codes: Array, owners: Array, sources: Array, prior: Prior
) -> tuple[Array, float]:
    """The most probable weight of each column, and the noise variance.

    `owners` has the column of each feature, and `sources` the source of each column.
    """
    n_columns, n_sources = len(sources), sources.max() + 1
    # The parameters are standard normal under the prior: columns, sources, common factor, noise.
    parameters, momentum, energy = np.zeros((3, n_columns + n_sources + 2))

    def unpack() -> tuple[Array, float]:
        own, shared, (common, noise) = np.split(parameters, [n_columns, -2])
        logs = COLUMN_SPREAD * own + SOURCE_SPREAD * shared[sources] + COMMON_SPREAD * common
        noise = prior.noise * np.exp(NOISE_SPREAD * noise)
        return prior.total_weight / n_sources * np.exp(logs), MIN_NOISE + float(noise)

    classes, codes = np.unique(codes, return_inverse=True)
    if len(classes) < 2:
        return unpack()
    targets = one_hot(codes, len(classes))
    targets -= targets.mean(axis=0)
    varies = np.ptp(features, axis=0) > 0  # a level that no labeled row has keeps its prior
    features, owners = features[:, varies], owners[varies]
    for step in range(N_STEPS):
        weights, noise = unpack()
        rows = features * np.sqrt(weights, dtype=np.float32)[owners]
        by_feature, by_noise = evidence_gradient(gram, rows, targets, noise)
        by_column = np.bincount(owners, by_feature, n_columns)
        parts: list[Any] = [
            COLUMN_SPREAD * by_column,
            SOURCE_SPREAD * np.bincount(sources, by_column),
            [COMMON_SPREAD * by_column.sum(), NOISE_SPREAD * by_noise * (noise - MIN_NOISE)],
        ]
        # One-hot outputs say much the same, so Q − 1 of them count as its square root.
        gradient = (len(classes) - 1) ** 0.5 * np.concatenate(parts) - parameters
        momentum += (1 - MOMENTUM) * (gradient - momentum)
        energy += (1 - MEMORY) * (gradient**2 - energy)
        size = np.sqrt(energy / (1 - MEMORY ** (step + 1))) + DAMPING
        parameters += STEP_SIZE * (1 - step / N_STEPS) ** 0.5 * momentum / size
    return unpack()


def evidence_gradient(gram: Gram, rows: Array, targets: Array, noise: float) -> tuple[Array, float]:
    """The derivatives of the log evidence by each feature's log weight, and by the noise.

    The evidence is that of one output, at its best amplitude, with a constant added to the kernel.
    """
    matrix, slope = gram(rows)
    precision = inverse_definite(matrix + 1, noise)
    coefficients = precision @ targets
    amplitude = np.vdot(coefficients, targets) / len(rows)
    by_gram = (coefficients @ (coefficients.T / amplitude) - precision).astype(rows.dtype) / 2
    by_noise = float(np.trace(by_gram))
    if slope is not None:  # Σ hᵢⱼ·(aᵢ − aⱼ)² is twice the quadratic form of h's Laplacian
        by_gram *= 2 * slope
        by_gram[np.diag_indices(len(rows))] -= by_gram.sum(axis=1)
    return np.einsum("ij,ij->j", rows, by_gram @ rows), by_noise
