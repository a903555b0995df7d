"""Steps for spectral models, streams, learners and adaptation."""

from collections.abc import Callable
from functools import partial
from typing import Any

from semikernel.io.schema import Fields, build


def _renamed(name: str, parameters: Fields, fitted: Fields, **new_names: str) -> Any:
    """The class `name`, with some attributes under new names. A sharpness is 1 / temperature."""
    fitted = {new_names.get(old, old): value for old, value in fitted.items()}
    if "sharpness_" in fitted:
        fitted["temperature_"] = 1 / fitted.pop("sharpness_")
    return build(name, parameters, fitted)


STEPS: dict[str, Callable[[Fields, Fields], Any]] = {
    "spectral.MSSKSC": partial(_renamed, "spectral.MSSKSC"),
    "adaptation.Confidence": partial(_renamed, "adaptation.Calibrator"),
    "adaptation.RSPKCCA": partial(_renamed, "adaptation.RSPKCCA", confidence_="calibrator_"),
}
