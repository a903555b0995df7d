"""The rules behind the page, without a browser."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from PIL import Image
from sklearn.datasets import load_digits

from semikernel import LabelingLoop
from semikernel.core.errors import InputError
from semikernel.workflow.desk import atlas, pictures
from semikernel.workflow.desk.advice import advise
from semikernel.workflow.desk.cards import RowCards
from semikernel.workflow.desk.classes import class_for
from semikernel.workflow.desk.desk import Desk
from semikernel.workflow.desk.exporting import ExportPlan
from semikernel.workflow.desk.hands import SILENCE_SECONDS, Hands
from semikernel.workflow.desk.history import History
from semikernel.workflow.desk.verdict import Verdict
from semikernel.workflow.labels import Labels


@pytest.fixture
def desk(tmp_path):
    """A desk on which no test waits for the model."""
    X = np.random.default_rng(0).normal(size=(40, 3))
    desk = Desk(LabelingLoop(X, store=tmp_path / "rows.labels"), ExportPlan())
    yield desk
    desk.close()


def dealt(desk, tab, way, **wishes):
    return [card["row"] for card in desk.deal(tab, way, **wishes)["cards"]]


def test_a_card_puts_prose_and_the_columns_that_count_first_and_hides_old_guesses():
    X = pd.DataFrame({"id": range(9), "a": 1.5, "b": "x", "kind_predicted": "spam"})
    X["kind_confidence"], X["body"] = 0.9, [f"A longer text, the one of row {n}" for n in range(9)]
    card = RowCards(LabelingLoop(X, columns={"id": "ignore"})).content(2, important=["b", "a"])
    assert card["texts"] == [("body", "A longer text, the one of row 2")]
    assert card["fields"] == [("b", "x"), ("a", "1.5"), ("id", "2")]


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
    while rows := dealt(desk, "one", way, skipped=seen[-1:]):
        seen += rows
    assert sorted(seen) == list(range(40))


def estimate(n_labels, value, half_width=0.03):
    accuracy = {"value": value, "low": value - half_width, "high": value + half_width}
    return Verdict(n_labels=n_labels, accuracy=accuracy, acceptance=[{"rows": 0}])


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
    labels = Labels.given(np.array(["a", "b", None] * 45, object))
    advice = advise(labels, now, [{"labels": 60, "value": earlier}], n_suspects=2)
    assert [piece.step for piece in advice] == steps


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
