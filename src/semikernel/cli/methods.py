"""The methods of `label`, and how each is fitted on a file."""

import tempfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from semikernel.cli.dataset import Dataset
from semikernel.cli.options import pairs
from semikernel.core.errors import InputError
from semikernel.core.progress import step, track
from semikernel.core.rows import take
from semikernel.core.types import Array
from semikernel.encoding import ScaledTableEncoder, TableModel
from semikernel.encoding.cells import to_numbers


@dataclass(frozen=True)
class Method:
    package: str
    name: str
    #: A table that is larger than this is read in chunks, and its features are kept on disk.
    max_bytes: float = np.inf

    def estimator(self, seed: int) -> Any:
        make = getattr(import_module(f"semikernel.{self.package}"), self.name)
        return make(unlabeled=None, random_state=seed)


METHODS = {
    "auto": Method("auto", "SemiKernelClassifier"),
    "mssksc": Method("spectral", "MSSKSC", max_bytes=2**27),
    "neural": Method("neural", "NeuralKernelClassifier"),
}


@dataclass(frozen=True)
class Fit:
    #: What takes frames, and is saved.
    model: Any
    #: What was fitted on `rows`, which is the frame or its features.
    estimator: Any
    rows: Any

    def probabilities(self, span: slice) -> Array:
        if hasattr(self.estimator, "label_distributions_"):
            return self.estimator.label_distributions_[span]
        return self.estimator.predict_proba(take(self.rows, span))


def fit(estimator: Any, data: Dataset, scratch: Path) -> Fit:
    """Fit `estimator`. Features that do not fit in memory go to a nameless file in `scratch`."""
    if "columns" in estimator.get_params():
        with step("Fitting"):
            estimator.set_params(columns=data.columns).fit(data.X, data.y)
        return Fit(estimator, estimator, data.X)
    encoder = ScaledTableEncoder(data.columns)
    features = encoder.fit_transform(data.X)
    if not data.is_whole:
        if not data.file.is_file():
            raise InputError("A table this large is read more than once. Give a file, not a pipe.")
        shape = (len(data.y), features.shape[1])
        with tempfile.TemporaryFile(dir=scratch) as file:
            for _, chunk in track(data.chunks(), "Encoding the rows"):
                file.write(encoder.transform(chunk.features()).astype(np.float32).data)
            file.flush()
            features = np.memmap(file, np.float32, "r", shape=shape)
    with step("Fitting"):
        estimator.fit(features, data.y)
    return Fit(TableModel.from_fitted(encoder, estimator), estimator, features)


def set_class_options(
    estimator: Any, weights: list[str] | None, shares: list[str] | None, data: Dataset
) -> None:
    for parameter, flag, values in [
        ("class_weight", "--class-weight", weights),
        ("class_shares", "--class-share", shares),
    ]:
        if not values:
            continue
        if parameter not in estimator.get_params():
            raise InputError(f"This method does not take {flag}. Use --method auto.")
        is_balanced = parameter == "class_weight" and values == ["balanced"]
        value = "balanced" if is_balanced else _class_numbers(values, flag, data)
        estimator.set_params(**{parameter: value})


def _class_numbers(values: list[str], flag: str, data: Dataset) -> dict[Any, float]:
    """The values of a repeatable CLASS=NUMBER option."""
    numbers = {}
    for name, text in pairs(values, flag).items():
        number = to_numbers(pa.array([text]))[0]
        if not 0 < number < np.inf:
            raise InputError(f"{flag} takes a positive number for {name!r}, not {text!r}.")
        numbers[data.reader.find(name)] = float(number)
    return numbers
