"""Earlier formats of the model file, as today's classes.

A step takes the parameters and fitted attributes of a class that has changed, with its parts
already migrated, and returns what stands in its place. The result answers as the original did.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from semikernel.core.scaling import Scale
from semikernel.core.types import Array
from semikernel.encoding.drift import RowProfile
from semikernel.io.model_tree import Fields, build

Step = Callable[[Fields, Fields], Any]

#: Format 1 knew no sentinels, and checked no new rows.
_UNCHECKED_NUMBERS: Fields = {"floor_": -np.inf, "ceiling_": np.inf, "outline_": None}


def migrate(version: int, tag: str, parameters: Fields, fitted: Fields) -> Any:
    """Today's object for the one that a file of this format `version` holds under `tag`."""
    step = STEPS[version].get(tag, partial(build, tag))
    return step(parameters, fitted)


def _calibrator(parameters: Fields, fitted: Fields) -> Any:
    parameters["priors"] = parameters.pop("shares")
    parameters["null_probability"] = parameters.pop("doubt")
    return build("auto.Calibrator", parameters, fitted)


def _classifier(parameters: Fields, fitted: Fields) -> Any:
    """Its graph held finished logits, so it needs no members and no further calibration."""
    if "field_" in fitted:
        parts = {"view": fitted.pop("view_"), "interpolator": fitted.pop("field_"), "members": []}
        unknown = np.full(len(fitted["class_offsets_"]), np.nan)
        neutral = {"priors": unknown, "null_probability": 0.0, "novelty_damping": 0.0}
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


def _number_column(parameters: Fields, fitted: Fields) -> Any:
    parameters = {"name": parameters["name"], "units": [parameters["unit"]]}
    return build("encoding.NumberColumn", parameters, fitted | _UNCHECKED_NUMBERS)


def _date_column(parameters: Fields, fitted: Fields) -> Any:
    return build("encoding.DateColumn", parameters, fitted | _UNCHECKED_NUMBERS)


def _category_column(parameters: Fields, fitted: Fields) -> Any:
    added = {"n_spare_": 0, "shares_": [], "rare_": np.zeros(0, np.uint32), "is_closed_": False}
    return build("encoding.CategoryColumn", parameters, fitted | added)


def _scaled_table_encoder(parameters: Fields, fitted: Fields) -> Any:
    if "scale_" in fitted:
        fitted["scale_"] = _linear_scale(
            fitted.pop("center_"), fitted["scale_"], limit=fitted.pop("limit_")
        )
    return build("encoding.ScaledTableEncoder", parameters, fitted)


def _column_scaler(parameters: Fields, fitted: Fields) -> Any:
    from semikernel.neural.inputs import in_range_score

    spread, gain = fitted["scale_"], np.full(len(fitted["scale_"]), 2.0)
    scale = Scale(fitted["columns_"], fitted["center_"], 2 * spread, gain, limit=np.inf)
    familiarity = in_range_score(fitted["lowest_"], fitted["highest_"], spread)
    fitted = {"scale_": scale, "shape_": fitted["shape_"], "familiarity_": familiarity}
    return build("neural.ColumnScaler", parameters, fitted)


def _image_scaler(parameters: Fields, fitted: Fields) -> Any:
    fitted["scale_"] = _linear_scale(fitted.pop("center_"), fitted["scale_"])
    return build("neural.ImageScaler", parameters, fitted)


def _renamed(name: str, parameters: Fields, fitted: Fields, **new_names: str) -> Any:
    """The class `name`, with some attributes under new names. A sharpness is 1 / temperature."""
    fitted = {new_names.get(old, old): value for old, value in fitted.items()}
    if "sharpness_" in fitted:
        fitted["temperature_"] = 1 / fitted.pop("sharpness_")
    return build(name, parameters, fitted)


def _linear_scale(
    origin: Array, knee: Array | float = 1, gain: Array | float = 1, limit: Array | float = np.inf
) -> Scale:
    ones = np.ones(len(origin))
    return Scale(
        np.arange(len(ones)), origin, knee * ones, gain * ones, limit=limit, is_linear=True
    )


def _relevance_kernel(parameters: Fields, fitted: Fields) -> Any:
    scale = _linear_scale(fitted["center_"], gain=fitted["scale_"])
    return build("spectral.DiscriminantKernel", parameters, {"scale_": scale, "whitening_": None})


def _standard_rbf(parameters: Fields, fitted: Fields) -> Any:
    if (mean := fitted.pop("mean_", None)) is not None:
        fitted["scale_"] = _linear_scale(mean, fitted["scale_"])
    return build("adaptation.StandardRBF", parameters, fitted)


#: For each earlier format, the step of each tag that is gone or whose class has changed.
STEPS: dict[int, dict[str, Step]] = {
    1: {
        "auto.SemiKernelClassifier": _classifier,
        "auto.Bounds": _bounds,
        "auto.Field": _field,
        "auto.Trend": partial(build, "auto.LandmarkRidge"),
        "encoding.TextColumn": _text_column,
        "auto.Scale": lambda parameters, _: Scale(**parameters),
        "encoding.NumberColumn": _number_column,
        "encoding.DateColumn": _date_column,
        "encoding.CategoryColumn": _category_column,
        "encoding.ScaledTableEncoder": _scaled_table_encoder,
        "neural.ColumnScaler": _column_scaler,
        "neural.ImageScaler": _image_scaler,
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
    },
    2: {"auto.Calibrator": _calibrator},
}
