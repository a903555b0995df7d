"""The rules behind the page, without a browser."""

import io
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from browsing import messages
from PIL import Image
from sklearn.datasets import load_digits

from semikernel import LabelingLoop
from semikernel.core.errors import InputError
from semikernel.labeling.labels import Labels
from semikernel.web.labeling import embedding_2d, jobs
from semikernel.web.labeling.advice import advise
from semikernel.web.labeling.cards import RowCards, image_file_as_jpeg
from semikernel.web.labeling.classes import ClassStyles, class_for
from semikernel.web.labeling.exports import ExportPlan
from semikernel.web.labeling.jobs import AssessmentSummary, GuessRequest, SuspectLabel
from semikernel.web.labeling.messages import (
    AcceptanceLevel,
    AuditCount,
    AuditRequest,
    CardsRequest,
    ChosenGuarantee,
    CurvePoint,
    EstimatedValue,
    ExplainRequest,
    GuaranteeRequest,
    Hits,
    LabelAllRequest,
    LabelRequest,
    RenameRequest,
    RetireRequest,
    SampleRequest,
    SearchRequest,
    TabRequest,
    TallyReply,
    UndoRequest,
)
from semikernel.web.labeling.questions import ModelQuestions
from semikernel.web.labeling.sampler import SILENCE_SECONDS, Leases
from semikernel.web.labeling.session import LabelingSession
from semikernel.web.labeling.storage import AccuracyHistory

pytestmark = pytest.mark.filterwarnings("ignore:An audit tests a model")
SOME_LABELS = Labels.given(np.array(["a", "b", None] * 45, object))


@pytest.fixture
def session(tmp_path):
    """A session on which no test waits for the model."""
    X = np.random.default_rng(0).normal(size=(40, 3))
    session = LabelingSession(LabelingLoop(X, store=tmp_path / "rows.labels"), ExportPlan())
    yield session
    session.close()


def sampled(session, tab, strategy, **options):
    return [card.row for card in session.sample(SampleRequest(tab, strategy, **options)).cards]


def test_a_start_with_many_labels_does_not_ask_for_a_few(tmp_path):
    X = np.random.default_rng(0).normal(size=(135, 3))
    loop = LabelingLoop(X, SOME_LABELS.y, store=tmp_path / "rows.labels")
    with closing(LabelingSession(loop, ExportPlan())) as session:
        assert "needs a few labels" not in session.status(TabRequest("tab")).basis


def test_a_card_puts_prose_and_the_columns_that_count_first_and_hides_old_guesses():
    X = pd.DataFrame({"id": range(9), "a": 1.5, "b": "x", "kind_predicted": "spam"})
    X["kind_confidence"], X["body"] = 0.9, [f"A longer text, the one of row {n}" for n in range(9)]
    card = RowCards(LabelingLoop(X, columns={"id": "ignore"})).content(2, important=["b", "a"])
    assert card.texts == [("body", "A longer text, the one of row 2")]
    assert card.fields == [("b", "x"), ("a", "1.5"), ("id", "2")]


@pytest.mark.parametrize("in_file", [False, True], ids=["frame", "file"])
@pytest.mark.filterwarnings("ignore:Set aside")
def test_a_column_that_gives_the_label_away_is_not_a_text_of_the_card(tmp_path, in_file):
    y = pd.Series(["spam", "ham"] * 10 + [None] * 80, name="kind")
    X = pd.DataFrame(
        {"note": "I have read row " + y.index.astype(str) + ", and it is clearly " + y}
    )
    X["body"] = [f"A message of some length, with the number {n}" for n in range(100)]
    X.join(y).to_csv(tmp_path / "mail.csv", index=False)
    loop = LabelingLoop.from_file(tmp_path / "mail.csv", "kind") if in_file else LabelingLoop(X, y)
    cards = RowCards(loop)
    assert ([name for name, _ in cards.content(0).texts], cards.leaks) == (["body"], ["note"])


def test_a_sparse_row_shows_its_entries():
    X = sp.csr_array(([2.5, 7.0], ([1, 1], [3, 5000])), shape=(4, 6000))
    assert RowCards(LabelingLoop(X)).content(1).fields == [("x3", "2.5"), ("x5000", "7.0")]


def test_pixels_are_shown_as_a_picture_but_a_series_of_the_same_length_is_not():
    digits = load_digits().data
    cards = RowCards(LabelingLoop(digits))
    picture = Image.open(io.BytesIO(cards.picture(7, "small"))).resize((8, 8), Image.Resampling.BOX)
    assert np.corrcoef(np.ravel(picture), digits[7])[0, 1] < -0.95  # dark ink on white
    assert cards.content(7).fields == []
    frame = load_digits(as_frame=True).data.assign(writer="Ada")
    named = RowCards(LabelingLoop(frame))
    assert (named.has_pictures, named.content(7).fields) == (True, [("writer", "Ada")])
    noise = np.random.default_rng(0).normal(size=digits.shape)
    assert not RowCards(LabelingLoop(noise)).has_pictures
    assert not RowCards(LabelingLoop(noise.cumsum(axis=1))).has_pictures
    with pytest.raises(InputError, match="no such picture"):
        cards.picture(len(digits), "small")


def test_a_file_that_a_cell_names_is_served_only_as_an_image(tmp_path):
    Image.new("RGB", (3000, 2000)).save(tmp_path / "photo.jpg", comment="private")
    served = image_file_as_jpeg(str(tmp_path / "photo.jpg"), 1200)
    assert Image.open(io.BytesIO(served)).size == (1200, 800)
    assert b"private" not in served
    (tmp_path / "notes.png").write_text("no image")
    with pytest.raises(InputError, match="not an image"):
        image_file_as_jpeg(str(tmp_path / "notes.png"), 1200)


@pytest.mark.parametrize(
    ("text", "classes", "label"),
    [(" SPAM ", ["spam"], "spam"), ("3", [1, 2], 3), ("3", ["a"], "3"), ("007", [], "007")],
)
def test_typed_text_finds_its_class(text, classes, label):
    assert class_for(text, classes) == label


def test_the_rows_of_a_silent_tab_are_free_again():
    now = [0.0]
    leases = Leases(lambda: now[0])
    leases.renew("one").shown = [7]
    assert leases.held_by_others(leases.renew("two")) == [7]
    now[0] += SILENCE_SECONDS
    assert leases.held_by_others(leases.renew("two")) == []


def test_nobody_overwrites_or_undoes_a_label_that_they_have_not_seen(session):
    first = session.label(LabelRequest("one", [0, 1], "a", [None, None], "chosen"))
    assert session.label(LabelRequest("two", [1, 2], "b", [None, None], "chosen")).saved == 1
    session.label(LabelRequest("two", [0], "b", ["a"], "chosen"))
    assert session.undo(UndoRequest("one", first.change)).rows == [1]
    assert session.loop.labels.y[:3].tolist() == ["b", None, "b"]


def test_the_audit_is_the_draw_whatever_the_page_claims(session):
    assert sampled(session, "one", "audit") == []
    for _ in range(2):  # a double click
        assert session.start_audit(AuditRequest("one", 10)).audit.drawn == 10
    (first,), (second,) = sampled(session, "one", "audit"), sampled(session, "two", "audit")
    drawn = session.loop.labels.audit.tolist()
    assert drawn[:2] == [first, second]
    assert sampled(session, "three", "informative")[0] not in drawn
    other = min(set(range(40)) - set(drawn))
    session.label(LabelRequest("one", [other], "a", [None], "audit"))
    session.label(LabelRequest("one", [drawn[2]], "a", [None], "chosen"))
    assert session.loop.labels.origins[[other, drawn[2]]].tolist() == ["searched", "searched"]
    (card,) = session.sample(SampleRequest("one", "audit", skipped=[first])).cards
    assert (card.row, card.label) == (drawn[2], None)
    session.label(LabelRequest("one", [drawn[2]], "b", [None], "audit"))
    labels = session.loop.labels
    assert (labels.y[drawn[2]], labels.origins[drawn[2]]) == ("b", "audit")
    assert labels.audit.tolist() == drawn


def test_a_label_for_all_hits_replaces_others_only_on_request_and_answers_no_audit(session):
    session.start_audit(AuditRequest("one", 10))
    (answered,), everything = sampled(session, "one", "audit"), Hits("x0>-99")
    session.label(LabelRequest("one", [answered], "a", [None], "audit"))
    assert session.tally(everything) == TallyReply(39, [("a", 1)])
    done = session.label_all(LabelAllRequest("one", "b", everything))
    assert session.loop.labels.counts == {"a": 1, "b": 39}
    assert done.status.audit == AuditCount(drawn=10, done=1, waiting=9, skipped=0)
    with pytest.raises(InputError, match="changed meanwhile"):
        session.label_all(LabelAllRequest("one", "c", everything, n_replaced=1))
    assert (
        session.label_all(LabelAllRequest("one", "b", everything, n_replaced=1)).status.audit.done
        == 0
    )
    assert session.loop.labels.counts == {"b": 40}
    with pytest.raises(InputError, match="stays hidden"):
        ModelQuestions(session).explain(ExplainRequest("one", answered))


def test_the_audit_rows_of_a_retired_class_are_answered_in_its_queue(session):
    session.start_audit(AuditRequest("one", 1))
    (row,) = sampled(session, "one", "audit")
    session.label(LabelRequest("one", [row], "a", [None], "audit"))
    assert session.retire(RetireRequest("one", "a")).status.advice[0].step == "queue"
    assert sampled(session, "one", "queue") == [row]
    assert session.label(LabelRequest("one", [row], "b", [None], "queue")).status.audit.done == 1


def test_the_column_that_a_search_compares_comes_first_on_its_hits(session):
    found = session.search(SearchRequest("x2>0"))
    assert session.cards(CardsRequest(found.rows, found.columns))[0].fields[0][0] == "x2"


def test_what_an_earlier_version_kept_in_the_store_is_read(tmp_path):
    loop = LabelingLoop(np.eye(4), ["a", None, None, None], store=tmp_path / "rows.labels")
    with closing(sqlite3.connect(loop.store.path)) as database:
        database.executescript("""
            CREATE TABLE preferences (name TEXT PRIMARY KEY, value TEXT);
            INSERT INTO preferences VALUES
                ('guarantee', '{"maxError": 0.2, "isRequired": true}'),
                ('classes', '{"a": [4, "7"]}');
            CREATE TABLE estimates (
                labels INTEGER PRIMARY KEY, measure TEXT, value REAL, low REAL, high REAL
            );
            INSERT INTO estimates VALUES (60, 'accuracy', 0.8, 0, 1);
        """)
    with closing(LabelingSession(loop, ExportPlan())) as session:
        status = session.status(TabRequest("one"))
        assert status.guarantee == ChosenGuarantee(max_error=0.2, is_required=True)
        assert [(known.id, known.key) for known in status.classes] == [(4, "7")]
        assert session.progress().history == curve(0.8)


def styles_of(session):
    return {c.name: (c.key, c.color) for c in session.status(TabRequest("one")).classes}


def test_a_class_keeps_its_key_and_color_and_the_bound_stays_after_a_restart(session):
    session.undo(
        UndoRequest("one", session.label(LabelRequest("one", [9], "slip", [None], "chosen")).change)
    )
    for row, name in enumerate("mza"):
        session.label(LabelRequest("one", [row], name, [None], "chosen"))
    first = styles_of(session)
    assert [first[name][0] for name in "mza"] == ["1", "2", "3"]
    merge = session.rename(RenameRequest("one", "z", "a"))
    session.label(LabelRequest("one", [3], "b", [None], "chosen"))
    session.undo(UndoRequest("one", merge.change))
    session.rename(RenameRequest("one", "m", "n"))
    expected = {"n": first["m"], "z": first["z"], "a": first["a"], "b": styles_of(session)["b"]}
    assert styles_of(session) == expected
    assert len({color for _, color in expected.values()}) == 4
    session.choose_guarantee(GuaranteeRequest("one", 0.1, True))
    with closing(
        LabelingSession(LabelingLoop(session.loop.X, store=session.store), ExportPlan())
    ) as again:
        assert styles_of(again) == expected
        assert again.status(TabRequest("one")).guarantee == ChosenGuarantee(0.1, True)


def test_digits_are_on_their_own_keys_and_a_tenth_class_gets_the_next_free_one(tmp_path):
    def keys(styles, names):
        return [styles.of(Labels.given(np.array([*names], object)))[name].key for name in names]

    assert keys(ClassStyles(tmp_path / "digits"), "?710") == ["2", "7", "1", "0"]
    styles = ClassStyles(tmp_path / "letters")
    assert keys(styles, "abcdefghij") == [*"123456789", None]
    assert keys(styles, "acdefghij") == [*"134567892"]


def test_a_kept_label_no_longer_looks_wrong(session):
    session.label(LabelRequest("one", [0, 1], "a", [None, None], "chosen"))
    session.scheduler.close()
    session.scheduler.summary = AssessmentSummary(
        suspects=dict.fromkeys([0, 1], SuspectLabel("a", "b", 0.9))
    )
    session.label(LabelRequest("one", sampled(session, "one", "wrong"), "a", ["a"], "wrong"))
    assert (session.status(TabRequest("one")).suspects, sampled(session, "one", "wrong")) == (
        1,
        [1],
    )


@pytest.mark.parametrize("hold", ["BEGIN EXCLUSIVE", "BEGIN; SELECT * FROM sqlite_master"])
def test_another_program_that_holds_the_store_is_named_as_the_cause(session, hold):
    assert session.loop.log.database.patience < 30  # after that, the page gives up on a request
    session.loop.log.database.patience = 0.05
    with closing(sqlite3.connect(session.store, isolation_level=None)) as other:
        for statement in hold.split(";"):
            other.execute(statement)
        with pytest.raises(OSError, match="another program holds it open"):
            session.label(LabelRequest("one", [0], "a", [None], "chosen"))
    assert session.label(LabelRequest("one", [0], "a", [None], "chosen")).saved == 1


def test_the_model_learns_from_rows_that_are_not_of_a_class():
    centers = np.repeat([[0, 0], [12, 0], [-5, 0]], 60, axis=0)  # the third is near a, but is not a
    rejected, alike = np.arange(120, 128), np.arange(128, 180)
    loop = LabelingLoop(np.random.default_rng(0).normal(centers, 0.5))
    loop.add_labels([0, 1, 2, 60, 61, 62], [*"aaabbb"])
    assert set(loop.model.transduction_[alike]) == {"a"}
    loop.reject_class(rejected, "a")
    assert set(loop.model.transduction_[alike]) == {"b"}
    assert loop.assess().estimate.classes.labels.tolist() == [3, 3]  # a guess is no label
    guessed = jobs.guess(loop, GuessRequest(0, frozenset(), frozenset()))
    assert guessed.informative[:8].tolist() == rejected.tolist()
    assert {guessed.of(row)[0][0] for row in rejected} == {"b"}


def test_the_queue_of_a_lone_class_learns_from_rows_that_are_not_of_it():
    X = np.random.default_rng(1).normal(size=(600, 6))
    X[:120, :3] += 4
    X[60:120, 3] += 2.5  # these look like the class, but are not of it
    loop = LabelingLoop(X)
    loop.add_labels([0, 1, 2], "a")
    before = np.isin(loop.find().rows[:57], range(72, 120)).sum()
    loop.reject_class(range(60, 72), "a")
    assert np.isin(loop.find().rows[:57], range(72, 120)).sum() < before - 3


def test_keep_not_this_class_and_undo_outlive_the_session(session):
    session.label(LabelRequest("one", [0], "a", [None], "chosen"))
    assert session.undo(
        UndoRequest("one", session.label(LabelRequest("one", [0], "a", ["a"], "wrong")).change)
    ).rows == [0]
    session.label(LabelRequest("one", [0], "a", ["a"], "wrong"))
    session.sample(SampleRequest("one", "grid", name="a"))
    grid = session.label(LabelRequest("one", [1, 2], "a", [None, None], "grid", rejected=[3]))
    loop = LabelingLoop(session.loop.X, store=session.store)
    labels = loop.labels
    assert (labels.kept.tolist(), labels.rejected) == ([0], {3: {"a"}})
    assert labels.sought == {1: "a", 2: "a"}
    assert loop.undo(grid.change).rows.tolist() == [1, 2, 3]
    assert (session.loop.labels.counts, session.loop.labels.rejected) == ({"a": 1}, {})


@pytest.mark.parametrize("strategy", ["informative", "audit"])
def test_each_row_is_sampled_once_until_none_is_left(session, strategy):
    seen = []
    if strategy == "audit":
        session.start_audit(AuditRequest("one", 40))
    while rows := sampled(session, "one", strategy, skipped=seen[-1:]):
        seen += rows
    assert sorted(seen) == list(range(40))


def estimate(n_labels, value, half_width=0.03):
    accuracy = EstimatedValue(value, value - half_width, value + half_width)
    return AssessmentSummary(n_labels=n_labels, accuracy=accuracy)


def curve(value):
    return [CurvePoint(value, 0, 1, labels=60, measure="accuracy")]


def test_the_curve_outlives_a_restart_and_stays_short(tmp_path):
    history = AccuracyHistory(LabelingLoop(np.eye(3), store=tmp_path / "s.labels").store.path)
    for n_labels in [*range(1000, 1060), 1050]:
        history.add(estimate(n_labels, 0.8))
    assert [point.labels for point in history.points] == [1000, 1030, 1050]
    assert AccuracyHistory(history.store).points == history.points


@pytest.mark.parametrize(
    ("earlier", "now", "steps"),
    [
        (0.7, estimate(90, 0.8), ["informative", "wrong", "grid"]),
        (0.8, estimate(90, 0.8, half_width=0.2), ["informative", "wrong", "grid"]),
        (0.8, estimate(90, 0.8), ["wrong", "audit", "export"]),
    ],
    ids=["rising", "vague", "level"],
)
def test_advice_is_to_stop_only_when_the_curve_is_known_to_be_level(earlier, now, steps):
    history = curve(earlier)
    advice = advise(SOME_LABELS, now, history, 2, AuditCount(), 0.05)
    assert [piece.step for piece in advice] == steps


def test_labels_that_give_no_estimate_call_for_an_audit_before_a_check():
    advice = advise(SOME_LABELS, AssessmentSummary(needs_audit=True), [], 2, AuditCount(), 0.05)
    assert [piece.step for piece in advice] == ["audit", "wrong"]


def audited(rows=0, audited=200, needed=0, lowest=None):
    level = AcceptanceLevel(0.05, 0, rows, [], audited, needed, lowest, "")
    return replace(estimate(90, 0.8), n_audited=200, acceptance=[level])


@pytest.mark.parametrize(
    ("now", "audit", "titles"),
    [
        (AssessmentSummary(needs_audit=True), (0, 0, 0), ["Audit to get an estimate"]),
        (estimate(90, 0.8), (200, 100, 100), ["Finish the audit"]),
        (estimate(90, 0.8), (200, 200, 0), ["The audit is done"]),
        (audited(rows=9), (200, 200, 0), ["You can stop here"]),
        (audited(lowest=0.08), (200, 200, 0), ["Allow a larger error", "Keep labeling"]),
        (audited(audited=0, needed=50), (200, 200, 0), ["Go on with the audit"]),
    ],
)
def test_advice_follows_the_audit(now, audit, titles):
    advice = advise(SOME_LABELS, now, curve(0.8), 0, AuditCount(*audit), 0.05)
    assert [piece.title for piece in advice] == titles


@pytest.mark.parametrize("is_learnable", [False, True])
def test_texts_that_learn_poorly_point_to_an_encoder(is_learnable):
    table, truth = messages(120)
    loop = LabelingLoop(table[["message"]])
    loop.add_labels(range(40), truth[:40] if is_learnable else truth[40:80])
    advice = advise(loop.labels, jobs.summarize(loop, 0.05), [], 0, AuditCount(), 0.05)
    assert any("--embed" in piece.text for piece in advice) != is_learnable


def test_rows_beyond_the_landmarks_join_their_own_group_on_the_map(monkeypatch):
    monkeypatch.setattr(embedding_2d, "N_LANDMARKS", 150)
    groups = np.arange(600) % 3
    X = np.random.default_rng(0).normal(20 * np.eye(3)[groups])
    drawn = embedding_2d.map_rows(LabelingLoop(X))
    own = groups[drawn.rows]
    centers = np.array([drawn.places[own == group].mean(axis=0) for group in range(3)])
    nearest = np.linalg.norm(drawn.places[:, None] - centers, axis=2).argmin(axis=1)
    assert sorted(drawn.rows) == list(range(600))
    assert (nearest == own).all()
