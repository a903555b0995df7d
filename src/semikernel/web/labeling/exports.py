"""Exports from the page, which never replace a file that nobody named."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from semikernel.core.errors import InputError
from semikernel.core.options import File
from semikernel.io.atomic import unused_paths
from semikernel.labeling.export import Labeled, export
from semikernel.labeling.loop import Loop
from semikernel.labeling.outputs import check_outputs, table_output
from semikernel.web.labeling.messages import ExportResult


@dataclass(frozen=True)
class ExportPlan:
    """The files that were named, and the other keywords for `workflow.export`."""

    output: File | None = None
    model: File | None = None
    report: File | None = None
    settings: dict[str, Any] = field(default_factory=dict)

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


def write_export(loop: Loop, files: list[Path], settings: dict[str, Any]) -> ExportResult:
    table, model, report = files
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
        result = export(loop, table, model=model, report=report, **settings)
    texts = dict.fromkeys(str(note.message) for note in notes)
    return ExportResult([*map(str, result.written)], [*texts], _summary(result))


def _summary(result: Labeled) -> str:
    n_labeled, n_guessed = len(result.labels.order), result.predictions.counts.total()
    n_blank = len(result.labels.y) - n_labeled - n_guessed
    return (
        f"Written: {n_labeled:,} rows with their own label, {n_guessed:,} with the model's class, "
        f"and {n_blank:,} left blank. {result.acceptance or 'No guarantee goes with them.'}"
    )
