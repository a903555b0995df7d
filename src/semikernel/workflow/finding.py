"""Ranking the rows of a file by their odds of a class, and writing the first as a batch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.utils import check_scalar

from semikernel.auto.active.expectations import Finding
from semikernel.core.labels import Origin
from semikernel.core.options import File, paths, with_option_keywords
from semikernel.core.types import Array
from semikernel.labeling.batches import SEARCHED_FOR, BatchRecord, write_batch
from semikernel.labeling.dataset import Dataset
from semikernel.labeling.loop import Loop
from semikernel.labeling.options import ClassOptions, DatasetOptions
from semikernel.labeling.outputs import check_outputs


@dataclass(frozen=True)
class Found:
    """The ranking, and its first `rows` as positions from 0 and as `row_numbers` in the file."""

    data: Dataset
    finding: Finding
    rows: Array
    row_numbers: Array
    encoder: Any
    written: list[Path]


@with_option_keywords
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
    classes: ClassOptions,
    options: DatasetOptions,
) -> Found:
    """Write the `n` likeliest unlabeled rows of a class to `output`, as `semikernel find` does.

    The options are those of `DatasetOptions` and `LabelingLoop.find`.
    """
    check_scalar(n, "n", int, min_val=1)
    check_outputs([output], [file], overwrite, target)
    data = Dataset(file, target, sample_seed=random_state, options=options)
    loop = Loop(data, random_state, classes)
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
