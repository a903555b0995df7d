"""What a tab asks the model on demand: why a row has its class, and the like."""

from collections.abc import Callable

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.evaluation.clusters import describe_groups
from semikernel.labeling.loop import Loop
from semikernel.web.labeling import messages
from semikernel.web.labeling.session import LabelingSession
from semikernel.web.routing import action

#: The columns that an explanation names, and the least change of probability that is worth it.
_N_COLUMNS, _MIN_EFFECT = 6, 0.01


class ModelQuestions:
    """Passes questions to a session's worker. Each returns at once, and `answer` has its result."""

    def __init__(self, session: LabelingSession) -> None:
        self._session = session

    @action
    def explain(self, request: messages.ExplainRequest) -> None:
        """What speaks for the class that the page shows for a row?"""
        (card,) = self._session.cards(messages.CardsRequest((request.row,)))
        if card.is_audit or card.row in self._session.loop.labels.awaiting_audit:
            raise InputError("This row was drawn for the audit, so the model's view stays hidden.")
        name = card.guesses[0][0] if card.guesses else card.label
        self._ask(request.tab, "explain", _explain, card.row, name)

    @action
    def describe(self, request: messages.DescribeRequest) -> None:
        """Which words and values set these rows apart?"""
        rows = self._session.rows_of(messages.Hits(rows=request.rows))
        self._ask(request.tab, "describe", _describe, rows)

    @action
    def forecast(self, request: messages.ForecastRequest) -> None:
        """What would an audit take and yield?"""
        self._ask(request.tab, "forecast", _forecast, request.max_error)

    @action
    def answer(self, request: messages.AnswerRequest) -> messages.AnswerReply:
        """The result of the tab's latest question of that name, once it is there."""
        future = self._session.lease_of(request.tab).questions.get(request.question)
        if future is None:
            raise InputError("This tab has been silent for too long. Open the view again.")
        if not future.done() or future.cancelled():
            return messages.AnswerReply()
        if problem := future.exception():
            raise InputError(str(problem))
        return messages.AnswerReply(**{request.question: future.result()})

    def _ask(
        self, tab: str, name: messages.QuestionName, job: Callable[..., object], *arguments: object
    ) -> None:
        asked = self._session.lease_of(tab).questions
        if earlier := asked.get(name):
            earlier.cancel()
        asked[name] = self._session.scheduler.ask(job, *arguments)


def _explain(loop: Loop, row: int, name: str | None) -> messages.ExplainAnswer:
    """What speaks for the class `name`, or else for the row's likeliest, by the latest fit."""
    if loop.latest is None or len(loop.classes) < 2:
        raise InputError("The model starts at two classes, so it has no reasons yet.")
    classes = loop.latest.labels.classes
    if name is not None and name not in map(str, classes):
        classes = loop.fit().labels.classes
    label = next((label for label in classes if str(label) == name), None)
    found = loop.reasons(loop.latest).explain(row, label)
    columns = [pair for pair in found.columns.items() if abs(pair[1]) >= _MIN_EFFECT]
    return messages.ExplainAnswer(
        name=str(found.label),
        words=list(found.words.items()),
        # That the only column counts says nothing.
        columns=columns[:_N_COLUMNS] if len(found.columns) > 1 else [],
        neighbors=[neighbor.row for neighbor in found.neighbors],
    )


def _describe(loop: Loop, rows: Array) -> list[str]:
    return describe_groups(loop.index, [rows])[0].traits


def _forecast(loop: Loop, max_error: float) -> messages.ForecastAnswer:
    found = loop.forecast(max_error)
    return messages.ForecastAnswer(found.n_more, str(found), is_advised=found.warning is None)
