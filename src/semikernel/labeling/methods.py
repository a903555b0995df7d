"""The methods of `label` besides the default, and how each is fitted on a file."""

import tempfile
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from semikernel.core.errors import InputError
from semikernel.core.progress import step
from semikernel.core.subsample import Pieces, spread
from semikernel.core.types import Array
from semikernel.encoding import ScaledTableEncoder, TableModel
from semikernel.encoding.profile import RowProfile
from semikernel.labeling.dataset import Dataset


@dataclass(frozen=True)
class Method:
    package: str
    name: str
    #: Whether it takes a table beyond memory, whose features are then kept on disk.
    is_bounded: bool = False

    def estimator(self, seed: int, **parameters: Any) -> Any:
        """A new estimator, with those `parameters` that are not `None`."""
        make = getattr(import_module(f"semikernel.{self.package}"), self.name)
        estimator = make(unlabeled=None, random_state=seed)
        given = {name: value for name, value in parameters.items() if value is not None}
        for name in given.keys() - estimator.get_params().keys():
            raise InputError(f'This method does not take `{name}=`. Use `method="auto"`.')
        return estimator.set_params(**given)


METHODS = {
    "mssksc": Method("spectral", "MSSKSC", is_bounded=True),
    "neural": Method("neural", "NeuralKernelClassifier"),
}


def find(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"`method=` is auto, {' or '.join(METHODS)}, not {name!r}.")
    return METHODS[name]


@dataclass(frozen=True)
class Fit:
    #: What takes frames, and is saved.
    model: Any
    #: What was fitted, and the rows in memory as it takes them: the frame, or its features.
    estimator: Any
    rows: Any = None

    def probabilities(self) -> Array:
        """Of the rows in memory."""
        if self.rows is None:
            return self.estimator.label_distributions_
        return self.estimator.predict_proba(self.rows)


@dataclass(frozen=True)
class Features:
    """The frames of `source` as the features that `encoder` makes of them."""

    source: Pieces
    encoder: Any

    def map_chunks(self, function: Callable[[int, Array], Any]) -> Iterable[Any]:
        # A chunk of a sorted file may well be unlike the whole.
        encoder = copy(self.encoder).set_params(check_columns=False)
        return self.source.map_chunks(lambda start, rows: function(start, encoder.transform(rows)))


def fit(estimator: Any, data: Dataset, scratch: Path) -> Fit:
    """Fit `estimator`. Features that do not fit in memory go to a nameless file in `scratch`."""
    encoder = ScaledTableEncoder(data.columns)
    features = encoder.fit_transform(data.X)
    profile = RowProfile().fit(features, encoder, data.X)
    X, y, subsample = features, data.y, data.subsample
    if not subsample.is_whole:
        with tempfile.TemporaryFile(dir=scratch) as file:
            for block in Features(subsample.source, encoder).map_chunks(lambda _, rows: rows):
                file.write(block.astype(np.float32).data)
            file.flush()
            X = np.memmap(file, np.float32, "r", shape=(subsample.n_rows, features.shape[1]))
        y = spread(data.labels.y, subsample.positions, 0, subsample.n_rows, None)
        y = pd.Series(y, name=data.target, dtype=object, copy=False)
    with step("Fitting"):
        estimator.fit(X, y)
    return Fit(TableModel.from_fitted(encoder, estimator, profile), estimator, features)
