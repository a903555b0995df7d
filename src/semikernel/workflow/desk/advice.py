"""What a person had best do next."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from semikernel.workflow.desk.verdict import Verdict
from semikernel.workflow.labels import Labels

#: A class with fewer labels cannot be held out and still be learned.
FEW_LABELS = 3
#: Accuracy has leveled off if the last third of the labels raised it by less than this.
LEVEL_GAIN = 0.01
#: With a wider interval, a level curve may be chance.
MAX_LEVEL_WIDTH = 0.15


class Advice(NamedTuple):
    title: str
    text: str
    #: The way to choose rows that it calls for, "groups" or "export"; and its class, if any.
    step: str
    name: str | None = None


def advise(
    labels: Labels, verdict: Verdict, history: Sequence[dict[str, Any]], n_suspects: int
) -> list[Advice]:
    """Up to three steps, the most urgent first."""
    steps = list(_steps(labels, verdict, history))
    if n_suspects:
        title = "1 label looks wrong" if n_suspects == 1 else f"{n_suspects:,} labels look wrong"
        check = Advice(title, "The other labels speak against them. Keep or change each.", "wrong")
        # A model that is still learning raises false alarms, but none should be left at the end.
        steps.insert(0 if steps[0].step in ("audit", "export") else 1, check)
    return steps[:3]


def _steps(labels: Labels, verdict: Verdict, history: Sequence[dict[str, Any]]) -> Iterator[Advice]:
    counts = labels.counts
    if len(counts) < 2:
        title = "Name a second class" if counts else "Name the first class"
        text = "Type what you would call each row, or see what groups there are and name those."
        yield Advice(title, text, "groups")
        return
    if labels.is_labeled.all():
        yield Advice(
            "Every row is labeled", "Export the table, the model and the report.", "export"
        )
        return
    rarest = min(counts, key=counts.__getitem__)
    if counts[rarest] < FEW_LABELS <= len(labels.order) / len(counts) / 2:
        text = (
            f"It has {counts[rarest]} of the {len(labels.order):,} labels, too few to learn from."
        )
        yield Advice(f"Find more of {rarest}", text, "class", str(rarest))
    yield from _about_accuracy(verdict, history)


def _about_accuracy(verdict: Verdict, history: Sequence[dict[str, Any]]) -> Iterator[Advice]:
    if verdict.accuracy is None:
        title = "Label some rows at random" if verdict.needs_audit else "Keep labeling"
        yield Advice(title, verdict.basis, "audit" if verdict.needs_audit else "informative")
        return
    earlier = [point for point in history if point["labels"] <= 2 / 3 * verdict.n_labels]
    gain = verdict.accuracy["value"] - earlier[-1]["value"] if earlier else None
    since = f"the last {verdict.n_labels - earlier[-1]['labels']:,} labels" if earlier else ""
    is_vague = verdict.accuracy["high"] - verdict.accuracy["low"] > MAX_LEVEL_WIDTH
    is_rising = gain is not None and gain >= LEVEL_GAIN
    audit = Advice(
        "Audit", "Do this last. Rows drawn at random show how many can be accepted.", "audit"
    )
    if is_rising or gain is None or is_vague:
        text = "It is too early to tell whether more labels still help."
        if is_rising:
            text = f"The estimate rose from {earlier[-1]['value']:.0%} over {since}."
        yield Advice("Keep labeling", text, "informative")
        yield Advice("Confirm many at once", "The grid shows rows of one likely class.", "grid")
        yield audit
        return
    level = f"The estimate has not risen over {since}."
    if not any(accepted["rows"] for accepted in verdict.acceptance):
        yield audit._replace(
            title="Time to audit",
            text=f"{level} Rows drawn at random now show how many can be accepted.",
        )
    yield Advice(
        "You can stop here", f"{level} Export the table, the model and the report.", "export"
    )
