"""The methods of `label` besides the default, and how each is fitted on a file."""

import tempfile
from copy import copy
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.progress import step, track
from semikernel.core.rows import take
from semikernel.core.types import Array
from semikernel.encoding import ScaledTableEncoder, TableModel
from semikernel.encoding.profile import RowProfile
from semikernel.workflow.dataset import Dataset


@dataclass(frozen=True)
class Method:
    package: str
    name: str
    #: A table that is larger than this is read in chunks, and its features are kept on disk.
    max_bytes: float = np.inf

    def estimator(self, seed: int, **parameters: Any) -> Any:
        """A new estimator, with those `parameters` that are not `None`."""
        make = getattr(import_module(f"semikernel.{self.package}"), self.name)
        estimator = make(unlabeled=None, random_state=seed)
        given = {name: value for name, value in parameters.items() if value is not None}
        for name in given.keys() - estimator.get_params().keys():
            raise InputError(f'This method does not take `{name}=`. Use `method="auto"`.')
        return estimator.set_params(**given)


METHODS = {
    "mssksc": Method("spectral", "MSSKSC", max_bytes=2**27),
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
    #: What was fitted on `rows`, which is the frame or its features.
    estimator: Any
    rows: Any = None

    def probabilities(self, span: slice) -> Array:
        if hasattr(self.estimator, "label_distributions_"):
            return self.estimator.label_distributions_[span]
        return self.estimator.predict_proba(take(self.rows, span))


def fit(estimator: Any, data: Dataset, scratch: Path) -> Fit:
    """Fit `estimator`. Features that do not fit in memory go to a nameless file in `scratch`."""
    encoder = ScaledTableEncoder(data.columns)
    features = encoder.fit_transform(data.X)
    profile = RowProfile().fit(features, encoder, data.X)
    if not data.is_whole:
        shape = (len(data), features.shape[1])
        # A chunk of a sorted file may well be unlike the whole.
        same_file = copy(encoder).set_params(check_columns=False)
        with tempfile.TemporaryFile(dir=scratch) as file:
            for _, chunk in track(data.chunks(), "Encoding the rows"):
                file.write(same_file.transform(chunk.features()).astype(np.float32).data)
            file.flush()
            features = np.memmap(file, np.float32, "r", shape=shape)
    with step("Fitting"):
        estimator.fit(features, data.y)
    return Fit(TableModel.from_fitted(encoder, estimator, profile), estimator, features)
