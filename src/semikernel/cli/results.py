"""What the commands say of a model's results: its labels, its clusters, and drift in new rows.

The lines are the few that a person acts on. The report and the JSON fields have everything.
"""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from semikernel.cli.flags import as_flags
from semikernel.cli.summary import Summary, shortened
from semikernel.io.atomic import unused_paths

if TYPE_CHECKING:
    from semikernel.encoding import TableEncoder
    from semikernel.evaluation import Acceptance, Assessment, Drift, Group
    from semikernel.labeling.export import Labeled
    from semikernel.labeling.pool import Pool

#: An audit of this size gives accuracy to within about 8 points.
N_AUDIT_ROWS = 100
#: How much of a list the lines show.
MAX_CLUSTERS, MAX_COLUMNS, MAX_EXAMPLES, MAX_CHARACTERS = 20, 6, 3, 90
#: Where classes overlap, many right labels are suspects. Checking them comes before labeling more
#: only if the model is this sure of another class.
FIRM_CONFIDENCE = 0.9
#: A column with a smaller share of the drift is not named.
MIN_DRIFT_SHARE = 0.005

_MEASURES = {
    "accuracy": "",
    "balanced accuracy": " on average over the classes",
    "class-weighted accuracy": " under the class weights",
}


def summarize_labeled(result: "Labeled") -> Summary:
    summary = Summary()
    summary.add_labels(result.labels, result.data.subsample)
    summary.add_columns(result.model.encoder_, only_surprises=True)
    summary.add_predictions(result.predictions)
    summary.fields |= _details(result)
    if result.assessment:
        summary.add("Accuracy", *_accuracy(result.assessment))
        summary.notes += result.assessment.notices()
    if result.acceptance:
        summary.add("Guarantee", *result.acceptance.sentences())
    summary.add("Next", *_next_step(result, summary.fields))
    if result.assessment and not any(path.suffix == ".html" for path in result.written):
        option = "--report report.html" if result.reasons else "--json"
        summary.add("More", f"{option} shows the figures of each class, doubtful labels and more.")
    return summary


def _details(result: "Labeled") -> dict[str, Any]:
    """The JSON fields on whatever was found out beside the predictions."""
    data, fields = result.data, dict[str, Any]()
    if result.reasons:
        words = {str(label): own for label, own in result.reasons.words.items()}
        fields["reasons"] = {"columns": result.reasons.columns, "words": words}
    if result.assessment:
        fields |= result.assessment.to_dict()
        images = data.image_paths if fields["suspects"] else None
        for suspect in fields["suspects"]:
            if images:
                suspect["image"] = images[suspect["row"]]
            suspect["row"] = int(data.row_numbers[suspect["row"]])
    if result.new_classes is not None:
        fields["new_classes"] = [_group_fields(group, data) for group in result.new_classes]
    if result.acceptance:
        fields["accepted"] = result.acceptance.to_dict()
    return fields


def _accuracy(assessment: "Assessment") -> list[str]:
    """The most telling figure, or why there is none; and a baseline only if it does better."""
    estimate, baseline = assessment.estimate, assessment.baseline
    if estimate.reason:
        return [estimate.reason]
    name, figure = next(iter(estimate.headlines().items()))
    text = figure.in_percent(estimate.digits, estimate.level, _MEASURES[name])
    lines = [f"about {text}, from {estimate.basis}"]
    if baseline and baseline.verdict == "hurt":
        lines.append(str(baseline))
    return lines


def _next_step(result: "Labeled", fields: Mapping[str, Any]) -> list[str]:
    """The one thing to do now. What makes the other findings doubtful comes before them."""
    data, assessment = result.data, result.assessment
    if result.acceptance and (advice := result.acceptance.advice()):
        return [advice, *_how_to_audit(result.acceptance, data)]
    if groups := fields.get("new_classes"):
        rows = _rows([group["typical_rows"][0] for group in groups[:MAX_EXAMPLES]])
        return [f"Some rows lie far from every label, and may be a new class. Label {rows}."]
    if assessment and assessment.estimate.needs_audit:
        return _how_to_label("an audit", data, "audit.csv", f"--audit -n {N_AUDIT_ROWS}")
    if assessment and (missed := assessment.missed_classes()):
        return [
            f"The model almost never predicts {shortened(missed, MAX_EXAMPLES)}. To catch more, "
            "add --class-weight balanced, or use semikernel find."
        ]
    if firm := [s for s in fields.get("suspects", []) if s["confidence"] >= FIRM_CONFIDENCE]:
        return _how_to_check(firm)
    if fields["labeled"] == fields["rows"]:
        return []
    return _how_to_label("the rows that teach the model most", data, "batch.csv")


def _how_to_audit(acceptance: "Acceptance", data: "Pool") -> list[str]:
    """How to draw the audit rows that the guarantee lacks, unless all are drawn already."""
    if (n := acceptance.n_more - acceptance.n_waiting) <= 0:
        return []
    options = f"--audit -n {n} --max-error {acceptance.max_error:g}"
    return _how_to_label("those audit rows", data, "audit.csv", options)


def _how_to_label(what: str, data: "Pool", batch: str, options: str = "") -> list[str]:
    """The command reads the table as this run did, and replaces no file."""
    (path,) = unused_paths([Path(batch)])
    table = shlex.join([str(data.file), "-t", data.target])
    reading = as_flags(data.options)
    command = " ".join(["semikernel suggest", table, *reading, *options.split(), "-o", str(path)])
    return [
        f"Draw {what}:",
        f"  {command}",
        f"Fill in {path}, and run this command again with --labels {path} added.",
    ]


def _how_to_check(suspects: Sequence[Mapping[str, Any]]) -> list[str]:
    which = f"the {len(suspects):,} labels that look" if suspects[1:] else "the label that looks"
    lines = [f"Check {which} wrong{', such as' if suspects[MAX_EXAMPLES:] else ''}:"]
    for suspect in suspects[:MAX_EXAMPLES]:
        name = suspect.get("image") or _rows([suspect["row"]])
        lines.append(f"  {name} is labeled {suspect['label']} but looks like {suspect['likely']}")
    return lines


def _rows(numbers: Sequence[int]) -> str:
    return f"{'rows' if numbers[1:] else 'row'} {', '.join(map(str, numbers))}"


def add_clusters(
    summary: Summary, clusters: Sequence["Group"], data: "Pool", encoder: "TableEncoder"
) -> None:
    lines = []
    for number, group in enumerate(clusters[:MAX_CLUSTERS]):
        size = f"{number}: {group.size:,} rows ({group.size / len(data):.0%})"
        labels = shortened((f"{name} ({count:,})" for name, count in group.labels.items()), 4)
        lines.append(f"{size}, labeled {labels}" if labels else size)
        if group.traits:
            lines.append(f"   {', '.join(group.traits)}")
        lines.append(f"   {_typical_rows(group, data, encoder)}")
    if len(clusters) > MAX_CLUSTERS:
        lines.append(f"and {len(clusters) - MAX_CLUSTERS:,} more in --json")
    summary.add("Clusters", *lines, clusters=[_group_fields(group, data) for group in clusters])


def _typical_rows(group: "Group", data: "Pool", encoder: "TableEncoder") -> str:
    """Their numbers, and the start of the first one's text if it has one."""
    line = f"typical rows: {', '.join(map(str, data.row_numbers[group.typical[:MAX_EXAMPLES]]))}"
    names = [name for name, kind in encoder.kinds_.items() if kind in ("text", "embedding")]
    cells = data.X[names[0]].iloc[group.typical[:1]].dropna().tolist() if names else []
    if not cells:
        return line
    text = " ".join(str(cells[0]).split())
    return f'{line} ("{text[:MAX_CHARACTERS]}{"..." if text[MAX_CHARACTERS:] else ""}")'


def _group_fields(group: "Group", data: "Pool") -> dict[str, Any]:
    return {
        "rows": group.size,
        "labels": {str(name): count for name, count in group.labels.items()},
        "traits": group.traits,
        "typical_rows": data.row_numbers[group.typical].tolist(),
    }


def add_drift(summary: Summary, drift: "Drift") -> None:
    if not drift.is_known:
        summary.add("Drift", drift=None)
        return
    columns, shifted = drift.columns, drift.shifted
    named = [f"{name} ({share:.0%})" for name, share in columns.items() if share > MIN_DRIFT_SHARE]
    where = f", in {shortened(named, MAX_COLUMNS)}" if named else ""
    lines = [f"{drift.share:.1%} of the rows are unlike the fitted ones{where}"]
    if shifted:
        lines.append(f"the values of {shortened(shifted, MAX_COLUMNS)} have shifted as a whole")
    if not drift.is_complete:
        lines.append("this model keeps too little of its rows to show every change")
    fields = {"columns": columns, "shifted": shifted, "complete": drift.is_complete}
    summary.add("Drift", *lines, drift={"share": drift.share} | fields)
