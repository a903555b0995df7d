"""A model's answers as the columns to add to a table."""

from collections import Counter
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.labels import one_hot
from semikernel.core.types import Array
from semikernel.labeling.options import PredictionOptions

_DECIMALS = 4
_PLAIN = PredictionOptions()


class PredictionColumns:
    """Makes the added columns chunk by chunk, and counts the predictions for the summary."""

    def __init__(
        self,
        target: str,
        classes: Any,
        options: PredictionOptions = _PLAIN,
        max_error: float | None = None,
    ) -> None:
        if max_error is not None and options.min_confidence:
            raise InputError("`max_error=` sets the confidence itself. Drop `min_confidence=`.")
        if max_error is not None and not 0 < max_error < 1:
            raise InputError(f"`max_error=` lies between 0 and 1, such as 0.05; got {max_error}.")
        self.target = target
        self.classes = np.asarray(classes).tolist()
        self.min_confidence, self.probabilities = options.min_confidence, options.probabilities
        self.novelty, self.max_error = options.novelty, max_error
        self.counts = Counter(dict.fromkeys(self.classes, 0))
        self.n_blank = 0

    @property
    def coverage(self) -> float:
        """The share of the unlabeled rows so far that got a class."""
        return 1 - self.n_blank / max(self.counts.total() + self.n_blank, 1)

    def blank(self) -> Self:
        """The same columns with nothing counted, for work whose counts are `add`ed later."""
        twin = copy(self)
        twin.counts, twin.n_blank = Counter(), 0
        return twin

    def add(self, other: Self) -> None:
        self.counts.update(other.counts)
        self.n_blank += other.n_blank

    def of_model(self, model: Any, X: Any, skipped: Array) -> dict[str, Any]:
        """Ask `model` about the rows X. One without probabilities gives no confidence."""
        if self.novelty and not hasattr(model, "novelty"):
            raise InputError("This model has no novelty score. Leave out `novelty=True`.")
        if hasattr(model, "predict_proba"):
            novelty = model.novelty(X) if self.novelty else None
            return self.of(model.predict_proba(X), None, novelty, skipped)
        if self.min_confidence or self.probabilities:
            raise InputError("This model has no probabilities. Leave out the options for them.")
        predicted = model.predict(X)
        self.counts.update(predicted.tolist())
        return {f"{self.target}_predicted": predicted}

    def of(
        self,
        probabilities: Array,
        given: Any = None,
        novelty: Any = None,
        skipped: Any = False,
        is_accepted: Any = False,
    ) -> dict[str, Any]:
        """The columns for these probabilities. A row with a `given` label keeps it, for certain.

        The rows that the mask `skipped` marks get empty cells. With `max_error`, only the
        rows of the mask `is_accepted` get a class.
        """
        is_given = (
            np.zeros(len(probabilities), bool) if given is None else np.asarray(pd.notna(given))
        )
        probabilities = probabilities.astype(np.float64)
        if is_given.any():
            codes = pd.Index(self.classes).get_indexer(np.asarray(given)[is_given].tolist())
            probabilities[is_given] = one_hot(codes, len(self.classes))
        codes = probabilities.argmax(axis=1)
        confidence = probabilities.max(axis=1).round(_DECIMALS)
        is_blank = (confidence < self.min_confidence) | skipped
        if self.max_error is not None:
            is_blank |= ~(is_given | is_accepted)
        counts = np.bincount(codes[~is_given & ~is_blank], minlength=len(self.classes))
        self.counts.update(dict(zip(self.classes, counts.tolist(), strict=True)))
        self.n_blank += int(is_blank.sum())
        columns = {
            "predicted": pa.array(self.classes).take(pa.array(codes, mask=is_blank)),
            "confidence": confidence,
        }
        if self.novelty:
            columns["novelty"] = novelty.astype(np.float64).round(_DECIMALS)
        if self.probabilities:
            for name, column in zip(self.classes, probabilities.round(_DECIMALS).T, strict=True):
                columns[f"probability_{name}"] = column
        if np.any(skipped):
            columns |= {
                name: np.where(skipped, np.nan, columns[name]) for name in list(columns)[1:]
            }
        if self.max_error is not None:
            columns["status"] = pa.array(np.where(is_given, "given", "accepted"), mask=is_blank)
        return {f"{self.target}_{name}": values for name, values in columns.items()}
