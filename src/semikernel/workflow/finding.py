"""Ranking the rows of a file by their odds of a class, and writing the first as a batch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.utils import check_scalar

from semikernel.auto.finding import Finding
from semikernel.core.origins import Origin
from semikernel.core.types import Array, File
from semikernel.labeling.batches import SEARCHED_FOR, BatchRecord, write_batch
from semikernel.labeling.dataset import Dataset
from semikernel.labeling.loop import LabelingLoop
from semikernel.labeling.outputs import check_outputs, paths


@dataclass(frozen=True)
class Found:
    """The ranking, and its first `rows` as positions from 0 and as `row_numbers` in the file."""

    data: Dataset
    finding: Finding
    rows: Array
    row_numbers: Array
    encoder: Any
    written: list[Path]


def find(
    file: File,
    target: str = "label",
    output: File | None = None,
    *,
    find_class: Any = None,
    n: int = 50,
    share: float | None = None,
    overwrite: bool = False,
    random_state: int = 0,
    **settings: Any,
) -> Found:
    """Write the `n` likeliest unlabeled rows of a class to `output`, as `semikernel find` does.

    `settings` are those of `Dataset`, and the others are as for `LabelingLoop.find`.
    """
    check_scalar(n, "n", int, min_val=1)
    check_outputs([output], [file], overwrite, target)
    settings = {"may_lack_target": False, "sample_seed": random_state} | settings
    loop = LabelingLoop.from_file(file, target, random_state=random_state, **settings)
    data = loop.data
    assert data is not None
    check_outputs([output], data.inputs, overwrite, data.target)
    finding = loop.find(find_class, share=share)
    rows = finding.rows[:n]
    table = data.rows_at(rows)
    if output:
        hints: dict[str, Any] = {SEARCHED_FOR: [finding.label] * len(rows)}
        if (probabilities := finding.probabilities) is not None:
            hints[f"{data.target}_probability_{finding.label}"] = probabilities[:n].round(4)
        records = [BatchRecord(len(loop.labels.known))] * len(rows)
        write_batch(Path(output), table, data.target, Origin.SEARCHED, hints, records)
    return Found(data, finding, rows, table.row_numbers, loop.index.encoder, paths(output))
