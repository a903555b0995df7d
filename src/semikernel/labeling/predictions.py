"""A model's answers as the columns to add to a table."""

from collections import Counter
from copy import copy
from typing import Any, Self

import numpy as np
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.labeling.options import PredictionOptions
from semikernel.targets import Target

_DECIMALS = 4
_PLAIN = PredictionOptions()


class PredictionColumns:
    """Makes the added columns chunk by chunk, and counts the predictions for the summary.

    Their names begin with `name`, that of the column of labels.
    """

    def __init__(
        self,
        name: str,
        target: Target,
        options: PredictionOptions = _PLAIN,
        max_error: float | None = None,
    ) -> None:
        if max_error is not None and options.min_confidence:
            raise InputError("`max_error=` sets the confidence itself. Drop `min_confidence=`.")
        if max_error is not None and not 0 < max_error < 1:
            raise InputError(f"`max_error=` lies between 0 and 1, such as 0.05; got {max_error}.")
        self.name, self.target, self.max_error = name, target, max_error
        self.min_confidence, self.probabilities = options.min_confidence, options.probabilities
        self.novelty = options.novelty
        self.counts, self.n_blank = target.counts(np.arange(0)), 0

    @property
    def coverage(self) -> float:
        """The share of the unlabeled rows so far that got a prediction."""
        return 1 - self.n_blank / max(self.counts.total() + self.n_blank, 1)

    def blank(self) -> Self:
        """The same columns with nothing counted, for work whose counts are `add`ed later."""
        empty = copy(self)
        empty.counts, empty.n_blank = Counter(), 0
        return empty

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
        return {f"{self.name}_predicted": predicted}

    def of(
        self,
        distributions: Array,
        given: Any = None,
        novelty: Any = None,
        skipped: Any = False,
        is_accepted: Any = False,
    ) -> dict[str, Any]:
        """The columns for these distributions. A row with a `given` label keeps it, for certain.

        The rows that the mask `skipped` marks get empty cells. With `max_error`, only the rows
        of the mask `is_accepted` get a prediction.
        """
        target, distributions = self.target, distributions.astype(np.float64)
        is_given = np.zeros(len(distributions), bool)
        if given is not None:
            is_given = target.is_labeled(codes := target.encode(given))
            distributions[is_given] = target.certain(codes[is_given])
        codes, confidence = target.decode(distributions), target.confidence(distributions)
        is_blank = (confidence.round(_DECIMALS) < self.min_confidence) | skipped
        if self.max_error is not None:
            is_blank |= ~(is_given | is_accepted)
        self.counts.update(target.counts(codes[~is_given & ~is_blank]))
        self.n_blank += int(is_blank.sum())

        figures = {"confidence": confidence}
        if self.novelty:
            figures["novelty"] = novelty.astype(np.float64)
        if self.probabilities:
            figures |= target.columns(distributions)
        columns = {"predicted": target.cells(codes, is_blank)}
        for name, values in figures.items():
            columns[name] = np.where(skipped, np.nan, values.round(_DECIMALS))
        if self.max_error is not None:
            columns["status"] = pa.array(np.where(is_given, "given", "accepted"), mask=is_blank)
        return {f"{self.name}_{ending}": values for ending, values in columns.items()}
