"""How far to trust the result of `label`: lines for its summary, and the report."""

import math
import warnings
from pathlib import Path

from semikernel.cli.dataset import Dataset
from semikernel.cli.embedding import image_paths
from semikernel.cli.methods import Fit
from semikernel.cli.summary import Summary, rest
from semikernel.core.progress import step
from semikernel.evaluation import Assessment, assess

_MAX_CLASSES, _MAX_SUSPECTS, _N_NEXT_ROWS = 30, 10, 20


def add_assessment(
    summary: Summary, fit: Fit, data: Dataset, report: Path | None, seed: int
) -> None:
    audit = data.audited if len(data.audited) else None
    result = assess(fit.estimator, fit.rows, data.y, audit=audit, random_state=seed)
    for notice in result.notices():
        warnings.warn(notice, stacklevel=2)
    fields = result.to_dict()
    images = image_paths(data.X, data.columns) if fields["suspects"] else None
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
    if report:
        with step("Writing the report"):
            _write_report(report, fit, data, result, seed)


def _write_report(path: Path, fit: Fit, data: Dataset, result: Assessment, seed: int) -> None:
    from semikernel.auto import suggest
    from semikernel.report import write_report

    next_rows = suggest(
        data.X,
        data.y,
        _N_NEXT_ROWS,
        exclude=data.offered,
        columns=data.columns,
        unlabeled=None,
        random_state=seed,
    )
    used = [name for name, kind in fit.model.encoder_.kinds_.items() if kind != "vector"]
    shown = data.X[used or list(data.X)[:1]].set_axis(data.row_numbers)
    write_report(
        path,
        fit.model,
        data.X,
        data.y,
        result,
        next_rows=next_rows,
        table=shown,
        images=image_paths(data.X, data.columns),
        title=data.file.name,
    )


def _percent(share: float) -> str:
    return "?" if math.isnan(share) else f"{share:.0%}"
