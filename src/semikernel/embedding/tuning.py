"""Tuning a text encoder on a few labels, with scores for those labels that did not see them.

One copy of the encoder is tuned without each fold of the labels: first on the other labels, then
also on the unlabeled texts of which it is surest. Each copy scores its own fold. The tuned encoder
is the mean of the copies' weights, which does as well as one more copy tuned on all labels.

The constants were tuned with all-MiniLM-L6-v2 on SST-2, TREC questions and AG News.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from semikernel.core.labels import UNLABELED, one_hot
from semikernel.core.linalg import solve_regularized
from semikernel.core.progress import track
from semikernel.core.rows import sample_indices
from semikernel.core.types import Array
from semikernel.model_selection.strata import stratified_folds

if TYPE_CHECKING:
    from semikernel.embedding.trainer import Trainer

N_FOLDS = 4
#: Unlabeled texts that take part, and how many of them one copy looks at.
POOL_SIZE, POOL_SIZE_OF_A_COPY = 600, 300
#: The surest share of each predicted class is trained on as if it were labeled.
PSEUDO_LABELED_SHARE = 0.5
BATCH_SIZE = 16
#: Steps on labels alone, per square root of their number: 16 steps for 37 labels.
STEPS_PER_ROOT_LABEL = 2.6
#: The steps and the learning rate of the stage with unlabeled texts, against those of the first.
SECOND_STAGE_SHARE = 0.75
#: The penalty of the linear model that reads classes from vectors of unit length.
RIDGE = 0.3


@dataclass(frozen=True)
class TunedEncoder:
    """What tuning gives.

    Attributes
    ----------
    weights
        The tuned parameters of the transformer, by name.
    head
        For `class_scores` of the tuned vectors.
    held_out
        For each labeled text, the class scores from the copy that did not see it.
    """

    weights: dict[str, Array]
    head: Array
    held_out: Array


def tune(trainer: "Trainer", texts: Array, codes: Array, n_classes: int, seed: int) -> TunedEncoder:
    """Tune on those `texts` that have a class code, and on a sample of the `UNLABELED` ones."""
    random, is_labeled = np.random.default_rng(seed), codes != UNLABELED
    labeled, codes, others = texts[is_labeled], codes[is_labeled], pd.unique(texts[~is_labeled])
    pool = others[sample_indices(len(others), POOL_SIZE, seed)]
    folds = _folds(labeled, codes, random)
    held_out, total = np.zeros((len(codes), n_classes)), dict[str, Array]()
    numbers = np.unique(folds).tolist()
    for fold in track(numbers, f"Tuning on {len(codes):,} labeled texts", len(numbers)):
        seen, classes = labeled[folds != fold], codes[folds != fold]
        trainer.reset()
        if len(np.unique(classes)) > 1:
            unlabeled = random.permutation(pool)[:POOL_SIZE_OF_A_COPY]
            _train_copy(trainer, seen, classes, unlabeled, n_classes, random)
            head = fit_head(trainer.vectors(seen), classes, n_classes)
            held_out[folds == fold] = class_scores(trainer.vectors(labeled[folds == fold]), head)
        total = {name: total.get(name, 0) + value for name, value in trainer.weights.items()}
    # Half precision halves the model file, and is finer than the bfloat16 that often runs it.
    weights = {name: (value / len(numbers)).astype(np.float16) for name, value in total.items()}
    trainer.reset(weights)
    return TunedEncoder(weights, fit_head(trainer.vectors(labeled), codes, n_classes), held_out)


def fit_head(vectors: Array, codes: Array, n_classes: int) -> Array:
    """A ridge regression of the centered one-hot labels. The last row is its intercept."""
    mean = vectors.mean(axis=0, dtype=np.float64)
    centered = vectors - mean
    weights = solve_regularized(
        centered.T @ centered, centered.T @ one_hot(codes, n_classes), RIDGE
    )
    return np.vstack([weights, -mean @ weights])


def class_scores(vectors: Array, head: Array) -> Array:
    """Each class's probability minus its share of the labels, roughly; 0 without a vector."""
    return (vectors @ head[:-1] + head[-1]) * vectors.any(axis=1, keepdims=True)


def _train_copy(
    trainer: "Trainer",
    texts: Array,
    codes: Array,
    unlabeled: Array,
    n_classes: int,
    random: np.random.Generator,
) -> None:
    n_steps = math.ceil(STEPS_PER_ROOT_LABEL * len(codes) ** 0.5)
    trainer.train([*islice(_batches(texts, codes, random), n_steps)])
    if not len(unlabeled):
        return
    head = fit_head(trainer.vectors(texts), codes, n_classes)
    shares = np.bincount(codes, minlength=n_classes) / len(codes)
    sure, guesses = _surest(class_scores(trainer.vectors(unlabeled), head) + shares)
    batches = _batches(np.append(texts, unlabeled[sure]), np.append(codes, guesses), random)
    trainer.train([*islice(batches, math.ceil(SECOND_STAGE_SHARE * n_steps))], SECOND_STAGE_SHARE)


def _surest(scores: Array) -> tuple[Array, Array]:
    """The rows with the widest margins in each predicted class, and their classes."""
    guesses, (second, best) = scores.argmax(axis=1), np.sort(scores)[:, -2:].T
    ranks = pd.Series(second - best).groupby(guesses).rank(method="first", pct=True)
    rows = np.flatnonzero(ranks <= PSEUDO_LABELED_SHARE)
    return rows, guesses[rows]


def _folds(texts: Array, codes: Array, random: np.random.Generator) -> Array:
    """Every class is spread over the folds, and the copies of a text share one."""
    _, first, inverse = np.unique(texts, return_index=True, return_inverse=True)
    return stratified_folds(codes[first], N_FOLDS, tie_breaks=random.random(len(first)))[inverse]


def _batches(
    texts: Array, codes: Array, random: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Endless shuffled batches, in which texts come in pairs of one class."""
    while True:
        by_class = np.lexsort((random.random(len(codes)), codes))
        place = pd.Series(by_class).groupby(codes[by_class]).cumcount().to_numpy()
        pairs = np.cumsum(place % 2 == 0) - 1
        order = by_class[random.permutation(pairs[-1] + 1)[pairs].argsort(kind="stable")]
        for batch in np.array_split(order, max(round(len(order) / BATCH_SIZE), 1)):
            yield texts[batch], codes[batch]
