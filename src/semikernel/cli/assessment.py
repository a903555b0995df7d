"""How far to trust the result of `label`, as lines for its summary."""

import math
import warnings
from typing import TYPE_CHECKING

from semikernel.cli.summary import Summary, rest

if TYPE_CHECKING:
    from semikernel.evaluation import Assessment
    from semikernel.workflow.dataset import Dataset

_MAX_CLASSES, _MAX_SUSPECTS = 30, 10


def add_assessment(summary: Summary, result: "Assessment", data: "Dataset") -> None:
    for notice in result.notices():
        warnings.warn(notice, stacklevel=2)
    fields = result.to_dict()
    images = data.image_paths if fields["suspects"] else None
    for suspect in fields["suspects"]:
        suspect |= {"image": images[suspect["row"]]} if images else {}
        suspect["row"] = int(data.row_numbers[suspect["row"]])
    summary.add(
        "Accuracy", *(str(part) for part in (result.estimate, result.baseline) if part), **fields
    )
    if result.estimate.accuracy is not None:
        worst = result.estimate.classes.nsmallest(_MAX_CLASSES, "recall").sort_index()
        rows = [
            [str(c.Index), _percent(c.precision), _percent(c.recall)] for c in worst.itertuples()
        ]
        summary.add_table("By class", ["class", "precision", "recall"], rows)
        summary.add("", *rest(len(result.estimate.classes) - len(worst), "with a higher recall"))
    suspects = [
        (s.get("image") or f"row {s['row']}")
        + f" is labeled {s['label']} but looks like {s['likely']}"
        for s in fields["suspects"][:_MAX_SUSPECTS]
    ]
    summary.add("Suspect", *suspects, *rest(len(fields["suspects"]) - len(suspects), "in --json"))


def _percent(share: float) -> str:
    return "?" if math.isnan(share) else f"{share:.0%}"
