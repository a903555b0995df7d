import inspect
import pickle
import threading

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import LinearSVC

import semikernel as sk
from semikernel import workflow
from semikernel.core.errors import InputError

X, CODES = make_blobs(120, centers=10 * np.eye(3), random_state=0)
TRUTH = np.array(["ant", "bee", "cat"])[CODES]


def labeled_loop(**options):
    loop = sk.LabelingLoop(X, **options)
    rows = loop.suggest(9)
    loop.add_labels(rows, TRUTH[rows])
    return loop, rows


def test_from_no_labels_to_a_model_and_its_assessment():
    loop = sk.LabelingLoop(X)
    assert loop.classes == []
    with pytest.raises(InputError, match="no labels"):
        loop.fit()
    for n in (1, 5, 12):
        rows = loop.suggest(n)
        loop.add_labels(rows, TRUTH[rows])
    assert loop.classes == ["ant", "bee", "cat"]
    assert (loop.model.transduction_ == TRUTH).all()
    assert loop.assess().estimate.accuracy > 0.8


def test_the_model_is_refitted_only_when_a_label_changed():
    loop, rows = labeled_loop()
    model = loop.model
    loop.suggest(3)
    assert loop.model is model
    loop.add_labels(rows[0], "dog")
    assert loop.latest.model is model
    assert "dog" in loop.model.classes_
    assert "dog" not in model.classes_


def test_it_remembers_how_each_row_was_chosen():
    loop, suggested = labeled_loop()
    audit, searched = loop.suggest(6, audit=True), loop.suggest(4, find_class="BEE")
    given = np.setdiff1d(np.arange(len(X)), [*suggested, *audit, *searched])[:2]
    rows = [*searched, *audit[:0:-1], *given]
    loop.add_labels(rows, TRUTH[rows])
    labels = loop.labels
    for origin, rows_of in [("suggested", suggested), ("audit", audit), ("searched", searched)]:
        assert set(labels.origins[rows_of]) == {origin}
    assert set(labels.origins[given]) == {"given"}
    assert set(TRUTH[searched]) == {"bee"}
    assert labels.audit.tolist() == audit.tolist()
    assert labels.offered.tolist() == [audit[0]]
    assert labels.order.tolist() == [*suggested, *rows]


def test_no_row_is_handed_out_twice_until_it_is_released():
    loop, _ = labeled_loop()
    preview, first = loop.suggest(5, remember=False), loop.suggest(5)
    assert preview.tolist() == first.tolist()
    audit = loop.suggest(5, audit=True)
    assert len({*first, *audit, *loop.suggest(200)}) == len(X) - 9
    assert len(loop.suggest(5)) == 0
    loop.release([*first, *audit])
    assert set(loop.suggest(20)) == set(first)
    assert loop.suggest(5, audit=True).tolist() == audit.tolist()


@pytest.mark.filterwarnings("ignore:An audit tests a model")
def test_audit_rows_are_uniform_in_every_draw():
    counts = np.zeros(12)
    for seed in range(300):
        loop = sk.LabelingLoop(X[:12], random_state=seed)
        loop.suggest(3, audit=True)
        counts[loop.suggest(4, audit=True)] += 1
    assert "index" not in vars(loop)
    assert np.abs(counts - 100).max() < 30  # 3.7 standard deviations


def test_undo_reverses_labels_and_merges():
    loop, rows = labeled_loop()
    start = loop.labels
    changes = [
        loop.add_labels(rows[:2], [None, "dog"], "searched"),
        loop.rename_class("ant", "bee"),
    ]
    assert "ant" not in loop.classes
    assert loop.labels.y[rows[0]] is None
    assert start.y[rows].tolist() == TRUTH[rows].tolist()
    for change in reversed(changes):
        loop.undo(change)
    assert loop.labels.y.tolist() == start.y.tolist()
    assert loop.labels.origins.tolist() == start.origins.tolist()


def test_labels_are_read_as_the_classifier_reads_them():
    y = np.where(np.arange(len(X)) < 12, CODES, -1)
    loop = sk.LabelingLoop(X, y)
    loop.add_labels([0, 20, 21], [-1, 2.0, np.nan])
    assert (loop.classes, len(loop.labels.order)) == ([0, 1, 2], 12)
    loop.add_labels(22, "unsure")
    assert loop.model.classes_.tolist() == ["0", "1", "2", "unsure"]

    frame, series = pd.DataFrame(X), pd.Series(y, name="kind")
    with pytest.raises(InputError, match="different orders"):
        sk.LabelingLoop(frame, series[::-1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 120], "a"), "no row 120"),
        (([-1], "a"), "no row -1"),
        (([0.5], "a"), "whole numbers"),
        (([0, 1], ["a"]), "2 rows but 1"),
        (([0, 1], ["a", 0.5]), "not 0.5"),
        (([0], "a", "guessed"), "not 'guessed'"),
    ],
)
def test_bad_labels_change_nothing(arguments, message):
    loop = sk.LabelingLoop(X)
    with pytest.raises(InputError, match=message):
        loop.add_labels(*arguments)
    assert loop.classes == []


def test_two_loops_share_no_state():
    y = np.where(np.arange(len(X)) < 12, TRUTH, None)
    first, second = sk.LabelingLoop(X, y), sk.LabelingLoop(X, y)
    copy = pickle.loads(pickle.dumps(first))
    rows = first.suggest(5)
    first.add_labels(rows, "dog")
    assert "dog" in first.model.classes_
    assert second.suggest(5).tolist() == copy.suggest(5).tolist() == rows.tolist()
    assert second.classes == copy.classes == sorted(set(y) - {None})


def test_labeling_does_not_wait_for_a_fit(monkeypatch, tmp_path):
    loop, rows = labeled_loop(store=tmp_path / "s.labels")
    fitting, may_finish, fit = threading.Event(), threading.Event(), sk.SemiKernelClassifier.fit

    def held_fit(*arguments, **options):
        fitting.set()
        may_finish.wait()
        return fit(*arguments, **options)

    monkeypatch.setattr(sk.SemiKernelClassifier, "fit", held_fit)
    (thread := threading.Thread(target=loop.fit, daemon=True)).start()
    fitting.wait()
    loop.add_labels(loop.suggest(1, audit=True), "dog")
    may_finish.set()
    thread.join()
    assert loop.latest.labels.order.tolist() == rows.tolist()
    assert "dog" not in loop.latest.model.classes_
    assert "dog" in loop.model.classes_


def test_label_with_the_same_labels_agrees_with_the_loop(tmp_path):
    frame, truth = load_digits(return_X_y=True, as_frame=True)
    frame[:700].to_csv(file := tmp_path / "digits.csv", index=False)
    loop = sk.LabelingLoop.from_file(file, "digit", store=workflow.default_store(file, "digit"))
    for n in (30, 10, 10, 10):
        rows = loop.suggest(n)
        loop.add_labels(rows, truth[rows])
    workflow.export(loop, tmp_path / "exported.csv", estimate=False)
    workflow.label(file, "digit", labels=tmp_path / "digits.digit.labels", estimate=False)
    exported, labeled = (pd.read_csv(tmp_path / n) for n in ("exported.csv", "digits_labeled.csv"))
    assert list(exported) == list(labeled)
    assert (exported["digit_predicted"] == loop.model.transduction_).all()
    assert (labeled["digit_predicted"] == loop.model.transduction_).mean() >= 0.99


@pytest.mark.parametrize("rows", [X, pd.DataFrame(X, columns=[*"xyz"])], ids=["array", "frame"])
def test_export_without_a_file(rows, tmp_path):
    loop = sk.LabelingLoop(rows, np.where(np.arange(len(X)) < 15, TRUTH, None))
    files = {name: tmp_path / name for name in ("model", "report")}
    result = workflow.export(loop, tmp_path / "out.csv", **files)
    assert (pd.read_csv(tmp_path / "out.csv")["label_predicted"] == TRUTH).all()
    assert (sk.load(files["model"]).predict(rows) == TRUTH).all()
    assert "<html" in files["report"].read_text()
    assert result.predictions.counts.total() == len(X) - 15
    assert len(loop.labels.offered) == 0


@pytest.mark.parametrize("estimator", [LogisticRegression(), sk.MSSKSC()], ids=repr)
def test_a_loop_takes_any_classifier(estimator, tmp_path):
    frame = pd.DataFrame(X, columns=[*"xyz"]).assign(shop=["north", "south"] * 60)
    loop = sk.LabelingLoop(frame, estimator=estimator)
    rows = loop.suggest(30)
    loop.add_labels(rows, TRUTH[rows])
    assert type(loop.model.estimator_) is type(estimator)
    assert loop.model.predict(frame).tolist() == TRUTH.tolist()
    assert loop.assess().estimate.accuracy > 0.85
    assert not np.isin(loop.suggest(5), rows).any()
    workflow.export(loop, tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["label_predicted"].tolist() == TRUTH.tolist()
    with pytest.raises(InputError, match="default classifier"):
        loop.explain(0)
    with pytest.raises(InputError, match="default classifier"):
        loop.serve()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": LinearSVC()}, "no probabilities"),
        ({"estimator": LabelSpreading()}, "numbered classes"),
        ({"estimator": LogisticRegression(), "class_shares": {"ant": 0.5}}, "class_shares="),
    ],
)
def test_a_classifier_that_cannot_serve_is_refused_at_once(options, message):
    with pytest.raises(InputError, match=message):
        sk.LabelingLoop(X, **options)


def test_each_option_is_a_keyword_and_a_misspelt_one_is_refused():
    keywords = inspect.signature(workflow.label).parameters
    assert {"separator", "labels", "embed", "min_confidence", "class_weight"} <= keywords.keys()
    with pytest.raises(TypeError, match="seperator"):
        workflow.label("rows.csv", "kind", seperator=";")


def test_files_of_labels_may_come_from_an_iterator(tmp_path):
    frame = pd.DataFrame(X, columns=[*"xyz"])
    frame.to_csv(tmp_path / "rows.csv", index=False)
    frame[:30].assign(kind=TRUTH[:30]).to_csv(tmp_path / "batch.csv", index=False)
    data = workflow.Dataset(tmp_path / "rows.csv", "kind", labels=tmp_path.glob("b*.csv"))
    assert data.labels.y[:30].tolist() == TRUTH[:30].tolist()
    assert data.labels.without(np.arange(len(X)) < 10).order.tolist() == [*range(10, 30)]


def test_labels_without_a_name_replace_no_feature_in_an_export(tmp_path):
    frame = pd.DataFrame(X, columns=[*"xyz"]).assign(label=["red", "blue"] * 60)
    loop = sk.LabelingLoop(frame)
    loop.add_labels(range(30), TRUTH[:30])
    workflow.export(loop, tmp_path / "out.csv", estimate=False)
    out = pd.read_csv(tmp_path / "out.csv")
    assert out["label"].tolist() == frame["label"].tolist()
    assert out["label_2_predicted"].tolist() == TRUTH.tolist()


def test_a_model_that_cannot_be_saved_is_refused_before_anything_is_written(tmp_path):
    loop, _ = labeled_loop(estimator=LogisticRegression())
    with pytest.raises(InputError, match="joblib"):
        workflow.export(loop, tmp_path / "out.csv", model=tmp_path / "m.skm")
    assert not [*tmp_path.iterdir()]


def test_a_lazy_model_gives_no_row_a_class_that_was_ruled_out():
    loop = sk.LabelingLoop(da.from_array(X, chunks=(50, 3)))
    loop.add_labels(range(30), TRUTH[:30])
    ants = 30 + np.flatnonzero(TRUTH[30:] == "ant")[:4]
    loop.reject_class(ants, "ant")
    assert "ant" not in loop.model.transduction_.compute()[ants]
    with pytest.raises(InputError, match="all rows in memory"):
        sk.LabelingLoop(da.from_array(X), estimator=LogisticRegression())


def test_a_target_of_lists_stays_one_in_an_export(tmp_path):
    lists = [[label] if row < 30 else [] for row, label in enumerate(TRUTH)]
    pd.DataFrame(X, columns=[*"xyz"]).assign(kind=lists).to_parquet(tmp_path / "rows.parquet")
    loop = sk.LabelingLoop.from_file(tmp_path / "rows.parquet", "kind")
    loop.add_labels([40], TRUTH[40])
    lists[40] = [TRUTH[40]]
    workflow.export(loop, tmp_path / "out.parquet", estimate=False)
    out = pd.read_parquet(tmp_path / "out.parquet")
    assert [[*cell] for cell in out["kind"]] == lists
    assert "kind_original" not in out
