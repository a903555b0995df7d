"""The requests and replies of the page for labeling. After a change, run `npm run types`.

A row is its position in the table, and a class is named by its text.
"""

from typing import Annotated, Literal

from msgspec import Meta

from semikernel.web.routing import PageReply, PageRequest

#: How the next rows are chosen: as the model asks, as likely rows of a class (singly or in a grid),
#: as labels that look wrong, for the audit, as a person chose them, or from a retired class.
Strategy = Literal["informative", "class", "grid", "wrong", "audit", "chosen", "queue"]
#: What the worker is doing. It is empty while the worker rests.
Activity = Literal[
    "", "reading", "learning", "assessing", "mapping", "grouping", "answering", "exporting"
]
QuestionName = Literal["explain", "describe", "forecast"]
ErrorBound = Annotated[float, Meta(gt=0, lt=1)]


class TabRequest(PageRequest, frozen=True):
    """`tab` is any text by which one open page names itself."""

    tab: str


class SampleRequest(TabRequest, frozen=True):
    strategy: Strategy
    #: The class of the strategies "class" and "grid".
    name: str | None = None
    #: The rows of the strategy "chosen".
    rows: tuple[int, ...] = ()
    #: Rows that this strategy should not offer again.
    skipped: tuple[int, ...] = ()
    #: The rows of a step that was undone.
    first: tuple[int, ...] = ()


class UnskipRequest(TabRequest, frozen=True):
    strategy: Strategy
    #: `None` means all that were skipped.
    rows: tuple[int, ...] | None = None


class CardsRequest(PageRequest, frozen=True):
    rows: tuple[int, ...]
    #: The columns to show first, such as those that a search has named.
    columns: tuple[str, ...] = ()


class SearchRequest(PageRequest, frozen=True):
    query: str


class Hits(PageRequest, frozen=True):
    """All rows that a `query` finds, or else these `rows`."""

    query: str | None = None
    rows: tuple[int, ...] = ()


class LabeledRequest(PageRequest, frozen=True):
    #: `None` means any class.
    name: str | None = None


class LabelRequest(TabRequest, frozen=True):
    rows: tuple[int, ...]
    #: `None` takes the labels back.
    name: str | None
    #: Each row's label as the person saw it. A row that has another by now is left as it is.
    seen: tuple[str | None, ...]
    strategy: Strategy
    #: Other rows, which were marked as not of this class in the same step.
    rejected: tuple[int, ...] = ()
    #: Whether the page offered the class as a known one. If it has gone since, nothing is saved.
    is_known: bool = False


class LabelAllRequest(TabRequest, frozen=True):
    name: str
    hits: Hits
    #: How many other labels the person has agreed to replace. With 0, they all stay.
    n_replaced: int = 0
    is_known: bool = False


class RenameRequest(TabRequest, frozen=True):
    old: str
    name: str


class RetireRequest(TabRequest, frozen=True):
    name: str


class UndoRequest(TabRequest, frozen=True):
    change: int


class GuaranteeRequest(TabRequest, frozen=True):
    max_error: ErrorBound
    is_required: bool


class AuditRequest(TabRequest, frozen=True):
    #: How many rows should wait for their answer.
    n: int


class MapRequest(PageRequest, frozen=True):
    #: Whether to replace a map that is drawn already.
    anew: bool = False


class ExportRequest(PageRequest, frozen=True):
    #: With a bound, the rows that are not accepted at it stay blank.
    max_error: ErrorBound | None = None


class ExplainRequest(TabRequest, frozen=True):
    row: int


class DescribeRequest(TabRequest, frozen=True):
    rows: tuple[int, ...]


class ForecastRequest(TabRequest, frozen=True):
    max_error: ErrorBound


class AnswerRequest(TabRequest, frozen=True):
    question: QuestionName


class SessionInfo(PageReply, frozen=True):
    """What stays the same while the page is open."""

    name: str
    target: str
    store: str
    rows: int
    #: A search that suits these rows.
    example: str
    #: The column that heads a tile.
    title: str | None
    #: The columns that give the label away.
    leaks: list[str]


class Card(PageReply, frozen=True):
    """A row, ready to be shown."""

    row: int
    #: Where it stands in the file.
    number: int
    has_picture: bool
    #: Pairs of column and cell. Those that count most come first.
    texts: list[tuple[str, str]]
    fields: list[tuple[str, str]]
    #: How many more fields it has.
    omitted: int
    label: str | None
    #: How it was chosen, and who labeled it.
    origin: str
    annotator: str | None
    #: Its class, if that was retired.
    former: str | None
    #: The classes that someone has said it is not.
    rejected: list[str]
    is_audit: bool
    #: Pairs of class and probability, the best first.
    guesses: list[tuple[str, float]]


class SampleReply(PageReply, frozen=True):
    cards: list[Card]
    #: Rows whose pictures are worth loading ahead.
    upcoming: list[int]
    #: Whether the model may yet find rows where there are none now.
    is_waiting: bool


class SearchReply(PageReply, frozen=True):
    #: Some or all of the `total` hits, the unlabeled ones first.
    rows: list[int]
    total: int
    #: The words to highlight, and the columns that the search names.
    words: list[str]
    columns: list[str]


class TallyReply(PageReply, frozen=True):
    unlabeled: int
    #: Pairs of class and count, the commonest first.
    labels: list[tuple[str, int]]


class ClassInfo(PageReply, frozen=True):
    name: str
    count: int
    #: A number that stays when the class is renamed.
    id: int
    color: str
    key: str | None


class EstimatedValue(PageReply, frozen=True):
    """A value with its interval."""

    value: float
    low: float
    high: float


class CurvePoint(EstimatedValue, frozen=True):
    """The estimate at a number of labels."""

    labels: int
    measure: str


class AuditCount(PageReply, frozen=True):
    """The rows that were drawn for the audit. Those not counted further are out in a batch."""

    drawn: int = 0
    done: int = 0
    waiting: int = 0
    skipped: int = 0


class RemainingRows(PageReply, frozen=True):
    """How many of the unlabeled rows are of a class. Without a value, only `high` is known."""

    name: str
    value: float | None
    low: float
    high: float
    caveat: str | None


class ChosenGuarantee(PageReply, frozen=True):
    """An error bound, and whether an export leaves the rows blank that miss it."""

    # The label store keeps these under the names that the scripts use, so they cannot change.
    max_error: float
    is_required: bool


class Advice(PageReply, frozen=True):
    """A step that a person had best take next."""

    title: str
    text: str
    step: Strategy | Literal["groups", "export", "embed"]
    #: The class, if the step is to look for one.
    name: str | None = None


class SessionStatus(PageReply, frozen=True):
    """What every view shows."""

    #: Grows with each status, since replies may overtake each other.
    serial: int
    #: Counts the changes of labels. `fitted` is the version that the guesses rest on.
    version: int
    fitted: int
    labeled: int
    classes: list[ClassInfo]
    activity: Activity
    #: Why the model could not be updated, and why the map could not be drawn.
    problem: str
    map_problem: str
    #: How many maps were drawn.
    maps: int
    #: How many other tabs are open.
    others: int
    #: The leading estimate; its name; and what it rests on, or why there is none.
    accuracy: EstimatedValue | None
    measure: str
    basis: str
    #: How many labels look wrong.
    suspects: int
    #: How many rows of retired classes wait for a label.
    queued: int
    audit: AuditCount
    #: For the class that this tab looks for.
    left: RemainingRows | None
    guarantee: ChosenGuarantee
    #: The bounds to choose from.
    errors: list[float]
    advice: list[Advice]


class ChangeReply(PageReply, frozen=True):
    #: The number by which the change can be undone.
    change: int
    #: The class, as the store spells it.
    name: str | None
    #: How many rows were changed, and how many were marked as not of the class.
    saved: int
    rejected: int
    status: SessionStatus


class UndoReply(PageReply, frozen=True):
    #: The rows that were put back. One that has changed again since is not.
    rows: list[int]
    status: SessionStatus


class AcceptanceLevel(PageReply, frozen=True):
    """The unlabeled rows that can be accepted at one error bound."""

    max_error: float
    share: float
    rows: int
    counts: list[tuple[str, int]]
    #: The audit rows that this rests on, and how many more it would take.
    audited: int
    needed: int
    #: The lowest bound that the audit can vouch for.
    lowest: float | None
    text: str


class ExportResult(PageReply, frozen=True):
    files: list[str]
    notes: list[str]
    #: What the table holds, and whether a guarantee goes with it.
    summary: str


class ProgressReply(PageReply, frozen=True):
    history: list[CurvePoint]
    #: The rows of each class.
    counts: dict[str, EstimatedValue]
    acceptance: list[AcceptanceLevel]
    is_exporting: bool
    export_problem: str
    exported: ExportResult | None


class GroupInfo(PageReply, frozen=True):
    """A group of like rows."""

    size: int
    #: The words or values that set it apart.
    traits: list[str]
    #: Whether no label had reached it.
    is_new: bool
    #: Its commonest classes, with their counts.
    labels: list[tuple[str, int]]
    typical: list[int]
    unlabeled: list[int]


class GroupsReply(PageReply, frozen=True):
    groups: list[GroupInfo]
    is_waiting: bool
    problem: str


class ExplainAnswer(PageReply, frozen=True):
    """What speaks for the class `name`."""

    name: str
    #: Words and columns, each with what it adds to the probability.
    words: list[tuple[str, float]]
    columns: list[tuple[str, float]]
    #: The nearest labeled rows.
    neighbors: list[int]


class ForecastAnswer(PageReply, frozen=True):
    """What an audit would take and yield."""

    rows: int
    text: str
    is_advised: bool


class AnswerReply(PageReply, frozen=True):
    """The field that is named for the question holds its answer, once that is there."""

    explain: ExplainAnswer | None = None
    describe: list[str] | None = None
    forecast: ForecastAnswer | None = None
