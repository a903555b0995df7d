"""Models as a JSON tree plus named arrays, and back.

JSON's own values stand for themselves. Any other value is an object whose "type" tells its kind.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from semikernel.core.storable import STORABLE_CLASSES, Storable
from semikernel.core.types import Array

Fields = dict[str, Any]


def flatten(model: Storable) -> tuple[Any, dict[str, Array]]:
    """Return the tree that describes `model`, and the arrays that the tree names."""
    arrays: dict[int, tuple[str, Array]] = {}  # by identity, so a shared array is stored once

    def node(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if (type(value).__module__, type(value).__name__) == ("torch", "device"):
            value = str(value)  # PyTorch takes the name wherever it takes the device
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "value": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [node(item) for item in value]
        if isinstance(value, tuple):
            return {"type": "tuple", "items": node(list(value))}
        if isinstance(value, dict):
            return {"type": "dict", "items": [node([*item]) for item in value.items()]}
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            name, _ = arrays.setdefault(id(value), (str(len(arrays)), value))
            return {"type": "array", "name": name}
        if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
            kind = "texts" if value.dtype.kind == "U" else "objects"
            return {"type": kind, "items": node(value.tolist())}
        if sp.issparse(value):
            csr = value.tocsr()
            parts = node([csr.data, csr.indices, csr.indptr])
            return {"type": "sparse", "parts": parts, "shape": node([*csr.shape])}
        if isinstance(value, np.random.RandomState):
            return {"type": "random", "state": node(value.get_state())}
        if isinstance(value, Storable) and value._tag:
            names = [name for name in value._stored_attributes() if hasattr(value, name)]
            # A part that was passed in fitted would bring along the rows of that earlier fit.
            parameters = (clone(value) if hasattr(value, "fit") else value).get_params(deep=False)
            return {
                "type": "object",
                "class": value._tag,
                "parameters": {name: node(item) for name, item in parameters.items()},
                "fitted": {name: node(getattr(value, name)) for name in names},
            }
        if isinstance(value, Storable) and type(value).__module__.startswith("semikernel."):
            raise TypeError(f"Cannot save {type(value).__name__}: its class has no `tag=`.")
        name = getattr(value, "__name__", type(value).__name__)
        raise TypeError(
            f"Cannot save {name}: a model file holds only semikernel's own classes and plain "
            "data. For a model with other parts, use skops.io.dump or joblib.dump."
        )

    tree = node(model)
    return tree, {name: np.asarray(array, order="C") for name, array in arrays.values()}


def build(name: str, parameters: Fields, fitted: Fields) -> Any:
    """An object of the stored class `name`."""
    cls = stored_class(name)
    model = cls(**parameters)
    for attribute, value in fitted.items():
        if attribute not in cls._stored_attributes():
            raise ValueError(f"{name} has no attribute {attribute!r}")
        setattr(model, attribute, value)
    return model


def rebuild(
    tree: Any, arrays: dict[str, Array], make: Callable[[str, Fields, Fields], Any] = build
) -> Any:
    """The inverse of `flatten`. Objects are made from the inside out."""

    def fields(nodes: Fields) -> Fields:
        return {name: value(node) for name, node in nodes.items()}

    def value(node: Any) -> Any:
        match node:
            case list():
                return [value(item) for item in node]
            case {"type": "float"}:
                return float(node["value"])
            case {"type": "tuple"}:
                return tuple(value(node["items"]))
            case {"type": "dict"}:
                return dict(value(node["items"]))
            case {"type": "array"}:
                return arrays[node["name"]]
            case {"type": "texts" | "objects" as kind}:
                return np.array(value(node["items"]), dtype=str if kind == "texts" else object)
            case {"type": "sparse"}:
                matrix = sp.csr_array(tuple(value(node["parts"])), shape=tuple(node["shape"]))
                matrix.check_format()
                return matrix
            case {"type": "random"}:
                random = np.random.RandomState()
                random.set_state(value(node["state"]))
                return random
            case {"type": "object"}:
                return make(node["class"], fields(node["parameters"]), fields(node["fitted"]))
            case dict():
                raise ValueError(f"unknown type {node.get('type')!r}")
        return node

    return value(tree)


def stored_class(tag: str) -> type[Storable]:
    """The class that has this tag."""
    packages = _import_packages()
    while tag not in STORABLE_CLASSES:
        if next(packages, None) is None:
            raise ValueError(f"{tag!r} is not one of semikernel's classes")
    return STORABLE_CLASSES[tag]


def _import_packages() -> Iterator[object]:
    """A class is known once it is imported. Most files need only the first of these packages."""
    from semikernel import auto

    yield auto
    from semikernel import embedding

    yield embedding
    from semikernel import adaptation, learners, spectral

    yield adaptation, learners, spectral
    from semikernel import neural

    yield neural
