"""Groups of like rows, which a person can name to start a class."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from semikernel.core.types import Array
from semikernel.labeling.labels import Labels
from semikernel.labeling.loop import LabelingLoop

#: The classes that are named for a group, and its rows that can be labeled one by one.
_N_CLASSES, _N_LISTED = 3, 100


@dataclass(frozen=True)
class FoundGroup:
    """Some or all of its `rows`, the most typical first. `is_new`: no label had reached them."""

    size: int
    rows: Array
    typical: list[int]
    traits: list[str]
    is_new: bool

    def describe(self, labels: Labels) -> dict[str, Any]:
        """In plain values, with the labels as they are now."""
        is_labeled = labels.is_labeled[self.rows]
        return {
            "size": self.size,
            "traits": self.traits,
            "isNew": self.is_new,
            "labels": Counter(map(str, labels.y[self.rows[is_labeled]])).most_common(_N_CLASSES),
            "typical": self.typical,
            "unlabeled": self.rows[~is_labeled][:_N_LISTED].tolist(),
        }


def find(loop: LabelingLoop) -> list[FoundGroup]:
    """The groups that may be new classes, and then the clusters of all rows."""
    unreached = loop.new_classes() if len(loop.classes) > 1 else []
    return [
        FoundGroup(
            int(group.size), group.rows, [*map(int, group.typical)], list(group.traits), is_new
        )
        for is_new, groups in [(True, unreached), (False, loop.clusters())]
        for group in groups
    ]
