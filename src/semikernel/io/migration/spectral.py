"""Steps for spectral models, streams, learners and adaptation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from semikernel.core.scaling import Scale
from semikernel.core.types import Array
from semikernel.io.schema import Fields, build


def _renamed(name: str, parameters: Fields, fitted: Fields, **new_names: str) -> Any:
    """The class `name`, with some attributes under new names. A sharpness is 1 / temperature."""
    fitted = {new_names.get(old, old): value for old, value in fitted.items()}
    if "sharpness_" in fitted:
        fitted["temperature_"] = 1 / fitted.pop("sharpness_")
    return build(name, parameters, fitted)


def _linear_scale(origin: Array, knee: Any, gain: Any) -> Scale:
    ones = np.ones(len(origin))
    return Scale(np.arange(len(ones)), origin, knee * ones, gain * ones, None, np.inf, True)


def _relevance_kernel(parameters: Fields, fitted: Fields) -> Any:
    scale = _linear_scale(fitted["center_"], 1, fitted["scale_"])
    return build("spectral.DiscriminantKernel", parameters, {"scale_": scale, "whitening_": None})


def _standard_rbf(parameters: Fields, fitted: Fields) -> Any:
    if (mean := fitted.pop("mean_", None)) is not None:
        fitted["scale_"] = _linear_scale(mean, fitted["scale_"], 1)
    return build("adaptation.StandardRBF", parameters, fitted)


STEPS: dict[str, Callable[[Fields, Fields], Any]] = {
    "spectral.MSSKSC": partial(_renamed, "spectral.MSSKSC"),
    "spectral.IncrementalMSSKSC": partial(
        _renamed, "spectral.IncrementalMSSKSC", watch_="monitor_", scorer_="ridge_"
    ),
    "spectral.Watch": partial(build, "spectral.DriftMonitor"),
    "spectral.Scorer": partial(build, "spectral.IncrementalRidge"),
    "spectral.RelevanceKernel": _relevance_kernel,
    "adaptation.StandardRBF": _standard_rbf,
    "adaptation.Confidence": partial(_renamed, "adaptation.Calibrator"),
    "adaptation.RSPKCCA": partial(_renamed, "adaptation.RSPKCCA", confidence_="calibrator_"),
}
