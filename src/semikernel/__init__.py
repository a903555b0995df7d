"""Label many rows from a few labels, with kernel methods."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Names load on first use, so that the command line answers without the numerical stack.
_EXPORTS = {
    "adaptation": ["KernelCCA", "RSPKCCA"],
    "auto": ["SemiKernelClassifier", "SemiKernelClustering", "suggest"],
    "auto.finding": ["find"],
    "encoding.drift": ["Drift"],
    "io.models": ["load", "save"],
    "learners": [
        "Committee",
        "KernelCentroid",
        "KernelClassifier",
        "KernelKMeans",
        "KernelKNN",
        "LSSVM",
        "SelfTraining",
    ],
    "spectral": ["IncrementalMSSKSC", "KSC", "MSSKSC", "MSSKSCClustering"],
    "workflow": ["LabelingLoop"],
}
_PACKAGES = [
    *("datasets", "evaluation", "features", "kernels"),
    *("model_selection", "neural", "vision", "workflow"),
]
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
