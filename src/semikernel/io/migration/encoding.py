"""Steps for column encoders and scalers. Format 1 knew no stand-ins, and checked no new rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from semikernel.core.scaling import Scale
from semikernel.core.types import Array
from semikernel.io.schema import Fields, build

_UNCHECKED_NUMBERS: Fields = {"floor_": -np.inf, "ceiling_": np.inf, "outline_": None}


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
        fitted["scale_"] = _linear(fitted.pop("center_"), fitted["scale_"], fitted.pop("limit_"))
    return build("encoding.ScaledTableEncoder", parameters, fitted)


def _column_scaler(parameters: Fields, fitted: Fields) -> Any:
    from semikernel.neural.scaling import box_familiarity

    spread, gain = fitted["scale_"], np.full(len(fitted["scale_"]), 2.0)
    scale = Scale(fitted["columns_"], fitted["center_"], 2 * spread, gain, limit=np.inf)
    familiarity = box_familiarity(fitted["lowest_"], fitted["highest_"], spread)
    fitted = {"scale_": scale, "shape_": fitted["shape_"], "familiarity_": familiarity}
    return build("neural.ColumnScaler", parameters, fitted)


def _image_scaler(parameters: Fields, fitted: Fields) -> Any:
    fitted["scale_"] = _linear(fitted.pop("center_"), fitted["scale_"], np.inf)
    return build("neural.ImageScaler", parameters, fitted)


def _linear(center: Array, spread: Array, limit: Array | float) -> Scale:
    ones = np.ones(len(center))
    return Scale(np.arange(len(center)), center, spread, ones, limit=limit, is_linear=True)


STEPS: dict[str, Callable[[Fields, Fields], Any]] = {
    "auto.Scale": lambda parameters, _: Scale(**parameters),
    "encoding.NumberColumn": _number_column,
    "encoding.DateColumn": _date_column,
    "encoding.CategoryColumn": _category_column,
    "encoding.ScaledTableEncoder": _scaled_table_encoder,
    "neural.ColumnScaler": _column_scaler,
    "neural.ImageScaler": _image_scaler,
}
