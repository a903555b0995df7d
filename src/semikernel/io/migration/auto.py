"""Steps for the default classifier."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from semikernel.encoding.profile import RowProfile
from semikernel.io.schema import Fields, build


def _classifier(parameters: Fields, fitted: Fields) -> Any:
    """Its graph held finished logits, so it needs no members and no further calibration."""
    if "field_" in fitted:
        parts = {"view": fitted.pop("view_"), "interpolator": fitted.pop("field_"), "members": []}
        unknown = np.full(len(fitted["class_offsets_"]), np.nan)
        neutral = {"shares": unknown, "doubt": 0.0, "novelty_damping": 0.0}
        fitted["predictor_"] = build("auto.Predictor", parts, {})
        fitted["calibrator_"] = build("auto.Calibrator", neutral, {})
        box = fitted["familiarity_"] = fitted.pop("bounds_")
        fitted["profile_"] = box and RowProfile.from_box(
            box.columns, box.low_, box.high_, fitted["encoder_"]
        )
    return build("auto.SemiKernelClassifier", parameters, fitted)


def _field(parameters: Fields, fitted: Fields) -> Any:
    return build("auto.GraphInterpolator", {}, fitted | {"graph_": parameters["graph"]})


def _bounds(parameters: Fields, fitted: Fields) -> Any:
    ranges = fitted["high_"] - fitted["low_"]
    units = np.where(ranges > 0, ranges * len(ranges) ** 0.5 / 2, np.inf)
    return build("core.Familiarity", parameters, fitted | {"units_": units})


def _text_column(parameters: Fields, fitted: Fields) -> Any:
    """It read characters only."""
    no_phrases = {
        "phrases_": np.zeros(0, np.int64),
        "phrase_idf_": np.zeros(0),
        "phrase_weight_": 0.0,
    }
    return build("encoding.TextColumn", parameters, fitted | no_phrases)


STEPS: dict[str, Callable[[Fields, Fields], Any]] = {
    "auto.SemiKernelClassifier": _classifier,
    "auto.Bounds": _bounds,
    "auto.Field": _field,
    "auto.Trend": partial(build, "auto.LandmarkRidge"),
    "encoding.TextColumn": _text_column,
}
