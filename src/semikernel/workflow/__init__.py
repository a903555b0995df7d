"""From files to results: the labeling loop, its log, and a function for each command."""

from importlib import import_module
from typing import Any

# Names load on first use, so that a command imports only what it needs.
_EXPORTS = {
    "adapting": ["Adapted", "adapt"],
    "batching": ["Suggested", "suggest"],
    "clustering": ["Clustered", "cluster"],
    "dataset": ["Dataset"],
    "evaluating": ["Evaluated", "evaluate"],
    "finding": ["Found", "find"],
    "labeling": ["Labeled", "export", "label"],
    "labels": ["Labels"],
    "log.database": ["default_store"],
    "log.log": ["LabelLog"],
    "loop": ["LabelingLoop"],
    "predicting": ["Predicted", "predict"],
    "segmenting": ["Segmented", "segment"],
    "streaming": ["Streamed", "stream"],
    "tracking": ["Tracked", "save_frame", "track"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
