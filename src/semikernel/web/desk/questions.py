"""What a tab asks the model on demand: why a row has its class, and the like."""

from collections.abc import Callable
from typing import Any

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.evaluation.groups import describe_groups
from semikernel.labeling.loop import LabelingLoop
from semikernel.web.desk.desk import Desk

#: The columns that an explanation names, and the least change of probability that is worth it.
_N_COLUMNS, _MIN_EFFECT = 6, 0.01


class Questions:
    """Passes questions to a desk's worker. Each returns at once, and `answer` has its result."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def explain(self, tab: str, row: int) -> None:
        """What speaks for the class that the page shows for a row?"""
        (card,) = self._desk.cards([row])
        if card["isAudit"] or row in self._desk.loop.labels.awaiting_audit:
            raise InputError("This row was drawn for the audit, so the model's view stays hidden.")
        self._ask(tab, explain, row, card["guesses"][0][0] if card["guesses"] else card["label"])

    def describe(self, tab: str, rows: list[int]) -> None:
        """Which words and values set these rows apart?"""
        self._ask(tab, describe, self._desk.hits(None, rows))

    def forecast(self, tab: str, max_error: float) -> None:
        """What would an audit take and yield?"""
        self._ask(tab, forecast, max_error)

    def answer(self, tab: str, question: str) -> dict[str, Any]:
        """The result of the tab's latest question of that name, once it is no longer waiting."""
        if (future := self._desk.hand_of(tab).questions.get(question)) is None:
            raise InputError("This tab has been silent for too long. Open the view again.")
        if not future.done() or future.cancelled():
            return {"isWaiting": True}
        if problem := future.exception():
            raise InputError(str(problem))
        return {"isWaiting": False, "value": future.result()}

    def _ask(self, tab: str, function: Callable[..., Any], *arguments: Any) -> None:
        asked = self._desk.hand_of(tab).questions
        if earlier := asked.get(function.__name__):
            earlier.cancel()
        asked[function.__name__] = self._desk.learner.ask(function, *arguments)


def explain(loop: LabelingLoop, row: int, name: str | None) -> dict[str, Any]:
    """What speaks for the class `name`, or else for the row's likeliest, by the latest fit."""
    if loop.latest is None or len(loop.classes) < 2:
        raise InputError("The model starts at two classes, so it has no reasons yet.")
    classes = loop.latest.labels.classes
    if name is not None and name not in map(str, classes):
        classes = loop.fit().labels.classes
    label = next((label for label in classes if str(label) == name), None)
    found = loop.reasons(loop.latest).explain(row, label)
    columns = [pair for pair in found.columns.items() if abs(pair[1]) >= _MIN_EFFECT]
    return {
        "name": str(found.label),
        "words": list(found.words.items()),
        # That the only column counts says nothing.
        "columns": columns[:_N_COLUMNS] if len(found.columns) > 1 else [],
        "neighbors": [neighbor.row for neighbor in found.neighbors],
    }


def describe(loop: LabelingLoop, rows: Array) -> list[str]:
    return describe_groups(loop.index, [rows])[0].traits


def forecast(loop: LabelingLoop, max_error: float) -> dict[str, Any]:
    found = loop.forecast(max_error)
    return {"rows": found.n_more, "text": str(found), "isAdvised": found.warning is None}
