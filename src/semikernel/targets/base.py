"""What the rest of the library needs to know of the thing that is predicted."""

from abc import ABC, abstractmethod
from collections import Counter
from typing import Any, Self

import pyarrow as pa

from semikernel.core.types import Array


class Target(ABC):
    """A kind of label, much as a likelihood is in a Gaussian-process library.

    It converts between three forms, each with one entry a row:

    labels
        What users give and get, such as "spam", with `None` for an unlabeled row.
    codes
        The same as numbers, which is what models and figures are computed from.
    distributions
        What a model believes, as an array of shape (rows, outputs).
    """

    @classmethod
    @abstractmethod
    def parse(cls, y: Any, unlabeled: Any = "auto") -> tuple[Self, Array]:
        """The target that a user's `y` shows, and the codes of `y`."""

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The number of scores that a model gives for a row."""

    @abstractmethod
    def encode(self, labels: Any) -> Array:
        """The codes of labels that have been parsed before."""

    @abstractmethod
    def labels(self, codes: Array) -> Array:
        """The inverse of `encode`, as an array of objects."""

    @abstractmethod
    def is_labeled(self, codes: Array) -> Array: ...

    @abstractmethod
    def only(self, codes: Array, is_shown: Array) -> Array:
        """The codes with every row unlabeled, but for those that the mask `is_shown` marks."""

    @abstractmethod
    def strata(self, codes: Array) -> Array:
        """A whole number from 0 for each labeled row. Folds and samples keep their shares."""

    @abstractmethod
    def regression_targets(self, codes: Array) -> Array:
        """What a regression on these labeled rows fits: centered, of shape (rows, outputs)."""

    @abstractmethod
    def distributions(self, scores: Array) -> Array:
        """The link from a model's calibrated scores to what it believes."""

    @abstractmethod
    def certain(self, codes: Array) -> Array:
        """The distributions of rows whose labels are known."""

    @abstractmethod
    def decode(self, distributions: Array) -> Array:
        """The code of the best answer for each row."""

    @abstractmethod
    def confidence(self, distributions: Array, predicted: Array | None = None) -> Array:
        """The chance that the `predicted` codes are right. By default they are the best answers."""

    @abstractmethod
    def uncertainty(self, distributions: Array) -> Array:
        """From 0 to 1, how much a label for the row would teach."""

    @abstractmethod
    def loss(self, predicted: Array, codes: Array) -> Array:
        """How wrong each predicted code is, given the true one."""

    @abstractmethod
    def counts(self, codes: Array) -> Counter[Any]:
        """How often each label occurs, for a summary. Counts of chunks add up."""

    @abstractmethod
    def cells(self, codes: Array, is_blank: Array) -> pa.Array:
        """The labels as the column of predictions in an output."""

    @abstractmethod
    def columns(self, distributions: Array) -> dict[str, Array]:
        """The distributions as more such columns, by the endings of their names."""

    def completed(self, codes: Array, distributions: Array) -> Array:
        """For each row, its code if it is labeled, and else the best answer."""
        completed, is_labeled = self.decode(distributions), self.is_labeled(codes)
        completed[is_labeled] = codes[is_labeled]
        return completed
