"""The summary's lines on what counts for a model, and on how new rows differ."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from semikernel.cli.summary import Summary, rest, shortened

if TYPE_CHECKING:
    from semikernel.encoding.drift import Drift
    from semikernel.evaluation.reasons import Reasons

N_COLUMNS, N_CLASSES = 6, 6
#: Smaller shares are left to --json.
MIN_SHARE = 0.005


def add_reasons(summary: Summary, reasons: "Reasons") -> None:
    columns, words = reasons.columns, reasons.words
    lines = [_shares(columns)] if len(columns) > 1 and any(columns.values()) else []
    classes = [f"{label}: {', '.join(own)}" for label, own in words.items() if own]
    summary.add(
        "Reasons",
        *lines,
        *classes[:N_CLASSES],
        *rest(len(classes) - N_CLASSES, "classes in --json"),
        reasons={"columns": columns, "words": {str(label): own for label, own in words.items()}},
    )


def add_drift(summary: Summary, drift: "Drift") -> None:
    if not drift.is_known:
        summary.add("Drift", drift=None)
        return
    columns, shifted = drift.columns, drift.shifted
    share = f"{drift.share:.1%} of the rows are unlike the fitted ones"
    lines = [f"{share}, in {where}" if (where := _shares(columns)) else share]
    if shifted:
        lines.append(f"the values of {shortened(shifted, N_COLUMNS)} have shifted as a whole")
    if not drift.is_complete:
        lines.append("this model keeps too little of its rows to show every change")
    fields = {"columns": columns, "shifted": shifted, "complete": drift.is_complete}
    summary.add("Drift", *lines, drift={"share": drift.share} | fields)


def _shares(shares: Mapping[str, float]) -> str:
    shown = (f"{name} ({share:.0%})" for name, share in shares.items() if share > MIN_SHARE)
    return shortened(shown, N_COLUMNS)
