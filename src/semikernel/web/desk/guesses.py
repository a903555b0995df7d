"""What the model makes of each row, in a form small enough to hand over after every fit."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.labeling import rejections
from semikernel.labeling.loop import LabelingLoop

#: The classes that are kept for each row: one for each number key.
N_GUESSES = 10
#: Rows to have ready, so that a few people do not run out during one fit.
N_READY = 30


class Ranking(NamedTuple):
    """The unlabeled rows by their odds of a class, and how many of them are in it."""

    rows: Array
    left: dict[str, Any]


@dataclass(frozen=True)
class Guesses:
    """Each row's likeliest classes, as places in `classes`, with their probabilities.

    `version` is that of the labels that they rest on. `informative` are the rows to label next,
    and `found` ranks the rows for each class that is being looked for.
    """

    version: int = -1
    classes: list[Any] = field(default_factory=list)
    places: Array = field(default_factory=lambda: np.empty((0, 2), np.int16))
    probabilities: Array = field(default_factory=lambda: np.empty((0, 2), np.float32))
    informative: Array = field(default_factory=lambda: np.arange(0))
    found: dict[Any, Ranking] = field(default_factory=dict)

    def of(self, row: int) -> list[tuple[str, float]]:
        if not self.classes:
            return []
        pairs = zip(self.places[row].tolist(), self.probabilities[row].tolist(), strict=True)
        return [(str(self.classes[place]), probability) for place, probability in pairs]

    def probability_of(self, label: Any) -> Array:
        """For each row; 0 where the class is not among its likeliest."""
        return (self.probabilities * (self.places == self.classes.index(label))).sum(axis=1)


def guess(loop: LabelingLoop, wanted: Collection[Any], skipped: Collection[int]) -> Guesses:
    """Fit, if there are two classes, and choose rows by that fit."""
    labels = loop.labels
    informative = loop.suggest(N_READY, exclude=skipped, remember=False)
    found = {label: _rank(loop, label) for label in wanted if label in labels.counts}
    if len(labels.classes) < 2 or loop.latest is None:
        return Guesses(labels.version, informative=informative, found=found)
    model, version = loop.latest.model, loop.latest.labels.version
    everything = rejections.allowed_probabilities(model, labels).astype(np.float32)
    # Where a person has ruled out the model's answer, it has most to learn.
    overruled = rejections.overruled_rows(loop.latest.from_labels, labels)
    informative = pd.unique(np.append(overruled, informative))
    kept = min(N_GUESSES, everything.shape[1])
    places = np.argpartition(-everything, kept - 1, axis=1)[:, :kept]
    order = np.argsort(-np.take_along_axis(everything, places, 1), axis=1, kind="stable")
    places = np.take_along_axis(places, order, 1).astype(np.int16)
    probabilities = np.take_along_axis(everything, places, 1)
    return Guesses(version, model.classes_.tolist(), places, probabilities, informative, found)


def _rank(loop: LabelingLoop, label: Any) -> Ranking:
    with suppress(InputError):  # no row is left
        finding = loop.find(label)
        # A caveat's later sentences name remedies for the command line.
        caveat = finding.caveat and finding.caveat.partition(". ")[0].rstrip(".") + "."
        return Ranking(finding.rows, finding.left._asdict() | {"caveat": caveat})
    return Ranking(np.arange(0), {"value": 0, "low": 0, "high": 0, "caveat": None})
