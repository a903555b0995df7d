"""The columns that semikernel adds to a table, which must never become features."""

from collections.abc import Collection

#: Where a suggested row stands in the file that it came from.
SOURCE_ROW = "source_row"
#: The same, for a row that was drawn at random.
AUDIT_ROW = "audit_row"
#: A batch's place in the order and, for an audit, the rows that it was drawn from.
BATCH_RECORD = "batch_record"
_SUFFIXES = (
    *("predicted", "confidence", "novelty", "status", "new_cluster"),
    *("source", "annotator", "original"),
)


def predicted_targets(names: Collection[str]) -> list[str]:
    return [name.removesuffix("_predicted") for name in names if name.endswith("_predicted")]


def added_for(target: str, names: Collection[str]) -> list[str]:
    """Those of `names` that an earlier run added for `target`."""
    if f"{target}_predicted" not in names:
        return []
    fixed = [f"{target}_{suffix}" for suffix in _SUFFIXES]
    return [name for name in names if name in fixed or name.startswith(f"{target}_probability_")]


def added_columns(names: Collection[str]) -> set[str]:
    """Those of `names` that any earlier run added."""
    targets = predicted_targets(names)
    return {
        SOURCE_ROW,
        AUDIT_ROW,
        BATCH_RECORD,
        *(name for target in targets for name in added_for(target, names)),
    }
