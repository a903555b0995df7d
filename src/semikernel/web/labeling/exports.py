"""Exports from the page, which never replace a file that nobody named."""

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from semikernel.core.errors import InputError
from semikernel.core.options import File
from semikernel.io.atomic import unused_paths
from semikernel.labeling.export import Labeled, export
from semikernel.labeling.loop import Loop
from semikernel.labeling.options import PredictionOptions
from semikernel.labeling.outputs import check_outputs, table_output
from semikernel.web.labeling.messages import ExportResult


@dataclass(frozen=True)
class ExportPlan:
    """The files that were named, and the other options of `workflow.export`."""

    output: File | None = None
    model: File | None = None
    report: File | None = None
    max_error: float | None = None
    added: PredictionOptions = field(default_factory=PredictionOptions)

    def with_guarantee(self, max_error: float | None) -> Self:
        """A guarantee sets the confidence itself."""
        added = self.added if max_error is None else replace(self.added, min_confidence=0)
        return replace(self, max_error=max_error, added=added)

    def files(self, loop: Loop) -> list[Path]:
        """Where the table, the model and the report would go now, if they can be written."""
        assert loop.log.path is not None
        has_file = loop.data is not None and str(loop.data.file) != "-"
        source = loop.data.file.resolve() if has_file and loop.data else loop.log.path
        table = table_output(self.output, source, "labeled", overwrite=True)
        if str(table) == "-":
            raise InputError("The page exports to files. Give `output=` a name.")
        stem = table.stem.removesuffix("_labeled")
        usual = [table, table.with_name(f"{stem}.skm"), table.with_name(f"{stem}_report.html")]
        named = [self.output, self.model, self.report]
        new = iter(unused_paths([p for p, name in zip(usual, named, strict=True) if not name]))
        files = [Path(name) if name else next(new) for name in named]
        check_outputs(files, [*(loop.data.inputs if loop.data is not None else []), loop.log.path])
        return [file.absolute() for file in files]


def write_export(loop: Loop, files: list[Path], plan: ExportPlan) -> ExportResult:
    table, model, report = files
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
        result = export(
            loop, table, model=model, report=report, max_error=plan.max_error, added=plan.added
        )
    texts = dict.fromkeys(str(note.message) for note in notes)
    return ExportResult([*map(str, result.written)], [*texts], _summary(result))


def _summary(result: Labeled) -> str:
    n_labeled, n_guessed = len(result.labels.order), result.predictions.counts.total()
    n_blank = len(result.labels.y) - n_labeled - n_guessed
    return (
        f"Written: {n_labeled:,} rows with their own label, {n_guessed:,} with the model's class, "
        f"and {n_blank:,} left blank. {result.acceptance or 'No guarantee goes with them.'}"
    )
