"""What a person had best do next."""

from collections.abc import Iterator, Sequence

from semikernel.evaluation.risk_control.acceptance import percent
from semikernel.labeling.labels import Labels
from semikernel.web.labeling.jobs import AssessmentSummary
from semikernel.web.labeling.messages import Advice, AuditCount, CurvePoint

#: A class with fewer labels cannot be held out and still be learned.
FEW_LABELS = 3
#: Accuracy has leveled off if the last third of the labels raised it by less than this.
LEVEL_GAIN = 0.01
#: With a wider interval, a level curve may be chance.
MAX_LEVEL_WIDTH = 0.15
#: Texts learn poorly if so many labels have not led to this accuracy.
ENOUGH_TEXTS, GOOD_ACCURACY = 30, 0.8

_EXPORT = "Export the table, the model and the report."


def advise(
    labels: Labels,
    summary: AssessmentSummary,
    history: Sequence[CurvePoint],
    n_suspects: int,
    audit: AuditCount,
    max_error: float,
) -> list[Advice]:
    """Up to three steps, the most urgent first."""
    again = [*_about_queue(labels)]
    if len(labels.counts) < 2:
        title = "Name a second class" if labels.counts else "Name the first class"
        text = "Type what you would call each row, or see what groups there are and name those."
        return [*again, Advice(title, text, "groups")]
    if audit.waiting:
        text = f"{audit.done:,} of its {audit.drawn:,} rows are done. A guarantee takes them all."
        return [*again, Advice("Finish the audit", text, "audit")]
    if again and audit.drawn:  # the audit's result waits for its retired rows
        return again
    if labels.is_labeled.all():
        steps = [Advice("Every row is labeled", _EXPORT, "export")]
    elif audit.done:
        steps = [*_after_audit(summary, audit, max_error)]
    else:
        steps = [*_about_rare_class(labels), *_about_accuracy(summary, history)]
    if n_suspects:
        title = "1 label looks wrong" if n_suspects == 1 else f"{n_suspects:,} labels look wrong"
        check = Advice(title, "Other labels point to another class. Keep or change each.", "wrong")
        # A model that is still learning raises false alarms, but none should be left at the end.
        is_end = steps[0].step in ("audit", "export") and not (audit.done or summary.needs_audit)
        steps.insert(0 if is_end else 1, check)
    if _are_texts_learned_poorly(summary) and not labels.is_labeled.all():
        text = (
            "The model knows these texts only by their letters and words. Start semikernel again "
            "with --embed, or embed=True in Python, to add their meaning. Your labels stay."
        )
        steps.insert(1, Advice("Try a pretrained encoder", text, "embed"))
    return [*again, *steps][:3]


def _about_queue(labels: Labels) -> Iterator[Advice]:
    if labels.queued:
        former = ", ".join(sorted({*map(str, labels.queued.values())}))
        text = f"Of the rows that were {former}, {len(labels.queued):,} have no new label yet."
        yield Advice("Label the retired rows again", text, "queue")


def _are_texts_learned_poorly(summary: AssessmentSummary) -> bool:
    is_good = summary.accuracy is not None and summary.accuracy.value >= GOOD_ACCURACY
    return summary.rests_on_spelling and summary.n_labels >= ENOUGH_TEXTS and not is_good


def _about_rare_class(labels: Labels) -> Iterator[Advice]:
    counts, n_labels = labels.counts, len(labels.order)
    rarest = min(counts, key=counts.__getitem__)
    if counts[rarest] < FEW_LABELS <= n_labels / len(counts) / 2:
        text = f"It has {counts[rarest]} of the {n_labels:,} labels, too few to learn from."
        yield Advice(f"Find more of {rarest}", text, "class", str(rarest))


def _after_audit(
    summary: AssessmentSummary, audit: AuditCount, max_error: float
) -> Iterator[Advice]:
    level = next((each for each in summary.acceptance if each.max_error == max_error), None)
    if level is None or summary.n_audited != audit.done:
        yield Advice("The audit is done", "Its result is being worked out.", "export")
        return
    bound = percent(max_error)
    if level.rows:
        text = f"The audit accepts {level.share:.0%} of the other rows at an error of {bound}."
        yield Advice("You can stop here", f"{text} {_EXPORT}", "export")
    elif not level.audited and level.needed:
        text = f"It takes {level.needed:,} more rows to bound the error at {bound}."
        yield Advice("Go on with the audit", text, "audit")
    else:
        text = f"The audit accepts no row at an error of {bound}."
        if lowest := level.lowest:
            allowed = f"{text} The lowest that it can vouch for is {percent(lowest)}."
            yield Advice("Allow a larger error", allowed, "export")
        yield Advice("Keep labeling", f"{text} A better model can be audited again.", "informative")


def _about_accuracy(summary: AssessmentSummary, history: Sequence[CurvePoint]) -> Iterator[Advice]:
    if summary.accuracy is None:
        title = "Audit to get an estimate" if summary.needs_audit else "Keep labeling"
        yield Advice(title, summary.basis, "audit" if summary.needs_audit else "informative")
        return
    earlier = [point for point in history if point.labels <= 2 / 3 * summary.n_labels]
    gain = summary.accuracy.value - earlier[-1].value if earlier else None
    since = f"the last {summary.n_labels - earlier[-1].labels:,} labels" if earlier else ""
    is_vague = summary.accuracy.high - summary.accuracy.low > MAX_LEVEL_WIDTH
    is_rising = gain is not None and gain >= LEVEL_GAIN
    if is_rising or gain is None or is_vague:
        text = "It is too early to tell whether more labels still help."
        if is_rising:
            text = f"The estimate rose from {earlier[-1].value:.0%} over {since}."
        yield Advice("Keep labeling", text, "informative")
        yield Advice("Confirm many at once", "The grid shows rows of one likely class.", "grid")
        text = "Do this last. Rows drawn at random show how many can be accepted."
        yield Advice("Audit", text, "audit")
        return
    level = f"The estimate has not risen over {since}."
    text = f"{level} Rows drawn at random now show how many can be accepted."
    yield Advice("Time to audit", text, "audit")
    yield Advice("You can stop here", f"{level} {_EXPORT}", "export")
