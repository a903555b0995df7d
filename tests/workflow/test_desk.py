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
from semikernel.web.desk import atlas, guesses, pictures, verdict
from semikernel.web.desk.advice import advise
from semikernel.web.desk.cards import RowCards
from semikernel.web.desk.classes import ClassStyles, class_for
from semikernel.web.desk.dealer import AuditCount
from semikernel.web.desk.desk import Desk
from semikernel.web.desk.exporting import ExportPlan
from semikernel.web.desk.hands import SILENCE_SECONDS, Hands
from semikernel.web.desk.history import History
from semikernel.web.desk.questions import Questions
from semikernel.web.desk.verdict import Suspect, Verdict

pytestmark = pytest.mark.filterwarnings("ignore:An audit tests a model")
SOME_LABELS = Labels.given(np.array(["a", "b", None] * 45, object))


@pytest.fixture
def desk(tmp_path):
    """A desk on which no test waits for the model."""
    X = np.random.default_rng(0).normal(size=(40, 3))
    desk = Desk(LabelingLoop(X, store=tmp_path / "rows.labels"), ExportPlan())
    yield desk
    desk.close()


def dealt(desk, tab, way, **wishes):
    return [card["row"] for card in desk.deal(tab, way, **wishes)["cards"]]


def test_a_start_with_many_labels_does_not_ask_for_a_few(tmp_path):
    X = np.random.default_rng(0).normal(size=(135, 3))
    loop = LabelingLoop(X, SOME_LABELS.y, store=tmp_path / "rows.labels")
    with closing(Desk(loop, ExportPlan())) as desk:
        assert "needs a few labels" not in desk.status("tab")["basis"]


def test_a_card_puts_prose_and_the_columns_that_count_first_and_hides_old_guesses():
    X = pd.DataFrame({"id": range(9), "a": 1.5, "b": "x", "kind_predicted": "spam"})
    X["kind_confidence"], X["body"] = 0.9, [f"A longer text, the one of row {n}" for n in range(9)]
    card = RowCards(LabelingLoop(X, columns={"id": "ignore"})).content(2, important=["b", "a"])
    assert card["texts"] == [("body", "A longer text, the one of row 2")]
    assert card["fields"] == [("b", "x"), ("a", "1.5"), ("id", "2")]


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
    assert ([name for name, _ in cards.content(0)["texts"]], cards.leaks) == (["body"], ["note"])


def test_a_sparse_row_shows_its_entries():
    X = sp.csr_array(([2.5, 7.0], ([1, 1], [3, 5000])), shape=(4, 6000))
    assert RowCards(LabelingLoop(X)).content(1)["fields"] == [("x3", "2.5"), ("x5000", "7.0")]


def test_pixels_are_shown_as_a_picture_but_a_series_of_the_same_length_is_not():
    digits = load_digits().data
    cards = RowCards(LabelingLoop(digits))
    picture = Image.open(io.BytesIO(cards.picture(7, "small"))).resize((8, 8), Image.Resampling.BOX)
    assert np.corrcoef(np.ravel(picture), digits[7])[0, 1] < -0.95  # dark ink on white
    assert cards.content(7)["fields"] == []
    frame = load_digits(as_frame=True).data.assign(writer="Ada")
    card = RowCards(LabelingLoop(frame)).content(7)
    assert (card["hasPicture"], card["fields"]) == (True, [("writer", "Ada")])
    noise = np.random.default_rng(0).normal(size=digits.shape)
    assert not RowCards(LabelingLoop(noise)).has_pictures
    assert not RowCards(LabelingLoop(noise.cumsum(axis=1))).has_pictures
    with pytest.raises(InputError, match="no such picture"):
        cards.picture(len(digits), "small")


def test_a_file_that_a_cell_names_is_served_only_as_an_image(tmp_path):
    Image.new("RGB", (3000, 2000)).save(tmp_path / "photo.jpg", comment="private")
    served = pictures.from_file(str(tmp_path / "photo.jpg"), 1200)
    assert Image.open(io.BytesIO(served)).size == (1200, 800)
    assert b"private" not in served
    (tmp_path / "notes.png").write_text("no image")
    with pytest.raises(InputError, match="not an image"):
        pictures.from_file(str(tmp_path / "notes.png"), 1200)


@pytest.mark.parametrize(
    ("text", "classes", "label"),
    [(" SPAM ", ["spam"], "spam"), ("3", [1, 2], 3), ("3", ["a"], "3"), ("007", [], "007")],
)
def test_typed_text_finds_its_class(text, classes, label):
    assert class_for(text, classes) == label


def test_the_rows_of_a_silent_tab_are_free_again():
    now = [0.0]
    hands = Hands(lambda: now[0])
    hands.of("one").shown = [7]
    assert hands.held_by_others(hands.of("two")) == [7]
    now[0] += SILENCE_SECONDS
    assert hands.held_by_others(hands.of("two")) == []


def test_nobody_overwrites_or_undoes_a_label_that_they_have_not_seen(desk):
    first = desk.label("one", [0, 1], "a", [None, None], "chosen")
    assert desk.label("two", [1, 2], "b", [None, None], "chosen")["saved"] == 1
    desk.label("two", [0], "b", ["a"], "chosen")
    assert desk.undo("one", first["change"])["rows"] == [1]
    assert desk.loop.labels.y[:3].tolist() == ["b", None, "b"]


def test_the_audit_is_the_draw_whatever_the_page_claims(desk):
    assert dealt(desk, "one", "audit") == []
    for _ in range(2):  # a double click
        assert desk.start_audit("one", 10)["audit"]["drawn"] == 10
    (first,), (second,) = dealt(desk, "one", "audit"), dealt(desk, "two", "audit")
    drawn = desk.loop.labels.audit.tolist()
    assert drawn[:2] == [first, second]
    assert dealt(desk, "three", "informative")[0] not in drawn
    other = min(set(range(40)) - set(drawn))
    desk.label("one", [other], "a", [None], "audit")
    desk.label("one", [drawn[2]], "a", [None], "chosen")
    assert desk.loop.labels.origins[[other, drawn[2]]].tolist() == ["searched", "searched"]
    (card,) = desk.deal("one", "audit", skipped=[first])["cards"]
    assert (card["row"], card["label"]) == (drawn[2], None)
    desk.label("one", [drawn[2]], "b", [None], "audit")
    labels = desk.loop.labels
    assert (labels.y[drawn[2]], labels.origins[drawn[2]]) == ("b", "audit")
    assert labels.audit.tolist() == drawn


def test_a_label_for_all_hits_replaces_others_only_on_request_and_answers_no_audit(desk):
    desk.start_audit("one", 10)
    (answered,), everything = dealt(desk, "one", "audit"), "x0>-99"
    desk.label("one", [answered], "a", [None], "audit")
    assert desk.tally(everything) == {"unlabeled": 39, "labels": [("a", 1)]}
    done = desk.label_all("one", "b", everything)
    assert desk.loop.labels.counts == {"a": 1, "b": 39}
    assert done["status"]["audit"] == {"drawn": 10, "done": 1, "waiting": 9, "skipped": 0}
    with pytest.raises(InputError, match="changed meanwhile"):
        desk.label_all("one", "c", everything, n_replaced=1)
    assert desk.label_all("one", "b", everything, n_replaced=1)["status"]["audit"]["done"] == 0
    assert desk.loop.labels.counts == {"b": 40}
    with pytest.raises(InputError, match="stays hidden"):
        Questions(desk).explain("one", answered)


def test_the_audit_rows_of_a_retired_class_are_answered_in_its_queue(desk):
    desk.start_audit("one", 1)
    (row,) = dealt(desk, "one", "audit")
    desk.label("one", [row], "a", [None], "audit")
    assert desk.retire("one", "a")["status"]["advice"][0]["step"] == "queue"
    assert dealt(desk, "one", "queue") == [row]
    assert desk.label("one", [row], "b", [None], "queue")["status"]["audit"]["done"] == 1


def test_the_column_that_a_search_compares_comes_first_on_its_hits(desk):
    found = desk.search("x2>0")
    assert desk.cards(found["rows"], found["columns"])[0]["fields"][0][0] == "x2"


def styles_of(desk):
    return {c["name"]: (c["key"], c["color"]) for c in desk.status("one")["classes"]}


def test_a_class_keeps_its_key_and_color_and_the_bound_stays_after_a_restart(desk):
    desk.undo("one", desk.label("one", [9], "slip", [None], "chosen")["change"])
    for row, name in enumerate("mza"):
        desk.label("one", [row], name, [None], "chosen")
    first = styles_of(desk)
    assert [first[name][0] for name in "mza"] == ["1", "2", "3"]
    merge = desk.rename("one", "z", "a")
    desk.label("one", [3], "b", [None], "chosen")
    desk.undo("one", merge["change"])
    desk.rename("one", "m", "n")
    expected = {"n": first["m"], "z": first["z"], "a": first["a"], "b": styles_of(desk)["b"]}
    assert styles_of(desk) == expected
    assert len({color for _, color in expected.values()}) == 4
    desk.choose_guarantee("one", 0.1, True)
    with closing(Desk(LabelingLoop(desk.loop.X, store=desk.store), ExportPlan())) as again:
        assert styles_of(again) == expected
        assert again.status("one")["guarantee"] == {"maxError": 0.1, "isRequired": True}


def test_digits_are_on_their_own_keys_and_a_tenth_class_gets_the_next_free_one(tmp_path):
    def keys(styles, names):
        return [styles.of(Labels.given(np.array([*names], object)))[name].key for name in names]

    assert keys(ClassStyles(tmp_path / "digits"), "?710") == ["2", "7", "1", "0"]
    styles = ClassStyles(tmp_path / "letters")
    assert keys(styles, "abcdefghij") == [*"123456789", None]
    assert keys(styles, "acdefghij") == [*"134567892"]


def test_a_kept_label_no_longer_looks_wrong(desk):
    desk.label("one", [0, 1], "a", [None, None], "chosen")
    desk.learner.close()
    desk.learner.verdict = Verdict(suspects=dict.fromkeys([0, 1], Suspect("a", "b", 0.9)))
    desk.label("one", dealt(desk, "one", "wrong"), "a", ["a"], "wrong")
    assert (desk.status("one")["suspects"], dealt(desk, "one", "wrong")) == (1, [1])


@pytest.mark.parametrize("hold", ["BEGIN EXCLUSIVE", "BEGIN; SELECT * FROM sqlite_master"])
def test_another_program_that_holds_the_store_is_named_as_the_cause(desk, hold):
    assert desk.loop.log.database.patience < 30  # after that, the page gives up on a request
    desk.loop.log.database.patience = 0.05
    with closing(sqlite3.connect(desk.store, isolation_level=None)) as other:
        for statement in hold.split(";"):
            other.execute(statement)
        with pytest.raises(OSError, match="another program holds it open"):
            desk.label("one", [0], "a", [None], "chosen")
    assert desk.label("one", [0], "a", [None], "chosen")["saved"] == 1


def test_the_model_learns_from_rows_that_are_not_of_a_class():
    centers = np.repeat([[0, 0], [12, 0], [-5, 0]], 60, axis=0)  # the third is near a, but is not a
    rejected, alike = np.arange(120, 128), np.arange(128, 180)
    loop = LabelingLoop(np.random.default_rng(0).normal(centers, 0.5))
    loop.add_labels([0, 1, 2, 60, 61, 62], [*"aaabbb"])
    assert set(loop.model.transduction_[alike]) == {"a"}
    loop.reject_class(rejected, "a")
    assert set(loop.model.transduction_[alike]) == {"b"}
    assert loop.assess().estimate.classes["labels"].tolist() == [3, 3]  # a guess is no label
    guessed = guesses.guess(loop, [], [])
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


def test_keep_not_this_class_and_undo_outlive_the_desk(desk):
    desk.label("one", [0], "a", [None], "chosen")
    assert desk.undo("one", desk.label("one", [0], "a", ["a"], "wrong")["change"])["rows"] == [0]
    desk.label("one", [0], "a", ["a"], "wrong")
    desk.deal("one", "grid", name="a")
    grid = desk.label("one", [1, 2], "a", [None, None], "grid", rejected=[3])
    loop = LabelingLoop(desk.loop.X, store=desk.store)
    labels = loop.labels
    assert (labels.kept.tolist(), labels.rejected) == ([0], {3: {"a"}})
    assert labels.sought == {1: "a", 2: "a"}
    assert loop.undo(grid["change"]).rows.tolist() == [1, 2, 3]
    assert (desk.loop.labels.counts, desk.loop.labels.rejected) == ({"a": 1}, {})


@pytest.mark.parametrize("way", ["informative", "audit"])
def test_each_row_is_dealt_once_until_none_is_left(desk, way):
    seen = []
    if way == "audit":
        desk.start_audit("one", 40)
    while rows := dealt(desk, "one", way, skipped=seen[-1:]):
        seen += rows
    assert sorted(seen) == list(range(40))


def estimate(n_labels, value, half_width=0.03):
    accuracy = {"value": value, "low": value - half_width, "high": value + half_width}
    return Verdict(n_labels=n_labels, accuracy=accuracy)


def test_the_curve_outlives_a_restart_and_stays_short(tmp_path):
    history = History(LabelingLoop(np.eye(3), store=tmp_path / "s.labels").store.path)
    for n_labels in [*range(1000, 1060), 1050]:
        history.add(estimate(n_labels, 0.8))
    assert [point["labels"] for point in history.points] == [1000, 1030, 1050]
    assert History(history.store).points == history.points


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
    history = [{"labels": 60, "value": earlier}]
    advice = advise(SOME_LABELS, now, history, 2, AuditCount(), 0.05)
    assert [piece.step for piece in advice] == steps


def test_labels_that_give_no_estimate_call_for_an_audit_before_a_check():
    advice = advise(SOME_LABELS, Verdict(needs_audit=True), [], 2, AuditCount(), 0.05)
    assert [piece.step for piece in advice] == ["audit", "wrong"]


def audited(**level):
    level = {"maxError": 0.05, "rows": 0, "share": 0, "audited": 200, "lowest": None} | level
    return replace(estimate(90, 0.8), n_audited=200, acceptance=[level])


@pytest.mark.parametrize(
    ("now", "audit", "titles"),
    [
        (Verdict(needs_audit=True), (0, 0, 0), ["Audit to get an estimate"]),
        (estimate(90, 0.8), (200, 100, 100), ["Finish the audit"]),
        (estimate(90, 0.8), (200, 200, 0), ["The audit is done"]),
        (audited(rows=9), (200, 200, 0), ["You can stop here"]),
        (audited(lowest=0.08), (200, 200, 0), ["Allow a larger error", "Keep labeling"]),
        (audited(audited=0, needed=50), (200, 200, 0), ["Go on with the audit"]),
    ],
)
def test_advice_follows_the_audit(now, audit, titles):
    advice = advise(SOME_LABELS, now, [{"labels": 60, "value": 0.8}], 0, AuditCount(*audit), 0.05)
    assert [piece.title for piece in advice] == titles


@pytest.mark.parametrize("is_learnable", [False, True])
def test_texts_that_learn_poorly_point_to_an_encoder(is_learnable):
    table, truth = messages(120)
    loop = LabelingLoop(table[["message"]])
    loop.add_labels(range(40), truth[:40] if is_learnable else truth[40:80])
    advice = advise(loop.labels, verdict.judge(loop, 0.05), [], 0, AuditCount(), 0.05)
    assert any("--embed" in piece.text for piece in advice) != is_learnable


def test_rows_beyond_the_landmarks_join_their_own_group_on_the_map(monkeypatch):
    monkeypatch.setattr(atlas, "N_LANDMARKS", 150)
    groups = np.arange(600) % 3
    X = np.random.default_rng(0).normal(20 * np.eye(3)[groups])
    drawn = atlas.draw(LabelingLoop(X))
    own = groups[drawn.rows]
    centers = np.array([drawn.places[own == group].mean(axis=0) for group in range(3)])
    nearest = np.linalg.norm(drawn.places[:, None] - centers, axis=2).argmin(axis=1)
    assert sorted(drawn.rows) == list(range(600))
    assert (nearest == own).all()
