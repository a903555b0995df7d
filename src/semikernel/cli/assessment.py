"""How far to trust the result of `label`, as lines for its summary."""

import math
import warnings
from typing import TYPE_CHECKING, Any

from semikernel.cli.groups import add_new_classes
from semikernel.cli.reasons import add_reasons
from semikernel.cli.summary import Summary, rest, shortened

if TYPE_CHECKING:
    from semikernel.evaluation import Acceptance, AccuracyEstimate, Assessment
    from semikernel.labeling.export import Labeled

_MAX_CLASSES, _MAX_CONFUSIONS, _MAX_SUSPECTS, _MAX_NOTICES = 30, 5, 10, 5
#: An audit of this size gives accuracy to within about 8 points.
_N_AUDIT_ROWS = 100


def summarize_labeled(result: "Labeled") -> Summary:
    summary = Summary()
    summary.add_labels(result.labels, result.data.subsample)
    summary.add_columns(result.model.encoder_)
    summary.add_predictions(result.predictions)
    if result.reasons:
        add_reasons(summary, result.reasons)
    if result.assessment:
        add_assessment(summary, result.assessment, result.data)
    if result.new_classes is not None:
        add_new_classes(summary, result.new_classes, result.data, result.model.encoder_)
    if result.acceptance:
        add_acceptance(summary, result.acceptance)
    return summary


def add_assessment(summary: Summary, result: "Assessment", data: Any) -> None:
    for notice in result.notices()[:_MAX_NOTICES]:
        warnings.warn(notice, stacklevel=2)
    fields, estimate = result.to_dict(), result.estimate
    images = data.image_paths if fields["suspects"] else None
    for suspect in fields["suspects"]:
        suspect |= {"image": images[suspect["row"]]} if images else {}
        suspect["row"] = int(data.row_numbers[suspect["row"]])
    lines = [*estimate.sentences(), *([str(result.baseline)] if result.baseline else [])]
    summary.add("Accuracy", *lines, **fields)
    if estimate.needs_audit:
        summary.add("", _how_to_audit(_N_AUDIT_ROWS))
    if estimate.accuracy is not None:
        _add_classes(summary, estimate)
    confusions = [
        f"about {c['rows']:,} rows ({c['rows_low']:,} to {c['rows_high']:,}) of {c['class']} are "
        f"taken for {c['mistaken_for']}"
        for c in fields["confusions"][:_MAX_CONFUSIONS]
    ]
    summary.add("Confused", *confusions)
    suspects = [
        (s.get("image") or f"row {s['row']}")
        + f" is labeled {s['label']} but looks like {s['likely']}"
        for s in fields["suspects"][:_MAX_SUSPECTS]
    ]
    summary.add("Suspect", *suspects, *rest(len(fields["suspects"]) - len(suspects), "in --json"))


def add_acceptance(summary: Summary, result: "Acceptance") -> None:
    lines = result.sentences()
    if result.n_accepted:
        counts = sorted(result.counts.items(), key=lambda pair: -pair[1])
        lines.insert(1, "By class: " + shortened(f"{name} ({n:,})" for name, n in counts))
    if advice := result.advice():
        lines.append(advice)
    if result.n_more > result.n_waiting:
        bound = f" --max-error {result.max_error:g}"
        lines.append(_how_to_audit(result.n_more - result.n_waiting, bound))
    summary.add("Accepted", *lines, accepted=result.to_dict())


def _how_to_audit(n: int, flags: str = "") -> str:
    return (
        f"Draw them with: semikernel suggest --audit -n {n} -o audit.csv{flags}, on the same file, "
        "--target and --labels. Then add that batch to --labels."
    )


def _add_classes(summary: Summary, estimate: "AccuracyEstimate") -> None:
    classes = estimate.classes
    worst = classes.sort_values("recall", kind="stable").head(_MAX_CLASSES).sort_index()
    figures = [("count", ",.0f"), ("precision", ".0%"), ("recall", ".0%")]
    rows = [
        [str(name), *(_with_interval(row, *figure) for figure in figures)]
        for name, row in worst.iterrows()
    ]
    summary.add_table("By class", ["class", "rows in all", "precision", "recall"], rows)
    summary.add("", *rest(len(classes) - len(worst), "with a higher recall"))


def _with_interval(row: Any, name: str, style: str) -> str:
    if math.isnan(row[name]):
        return "?"
    return f"{row[name]:{style}} ({row[f'{name}_low']:{style}} to {row[f'{name}_high']:{style}})"
