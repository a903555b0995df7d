from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score


@pytest.fixture
def groups(run):
    """Write four groups, with columns on different scales and labels in two of the groups."""
    X, y = make_blobs(120, centers=10 * np.eye(4), random_state=0)
    frame = pd.DataFrame(X * [1, 1000, 0.01, 1], columns=list("abcd")).round(5)
    kinds = np.array(["ant", "bee", None, None])[y]
    frame.assign(kind=np.where(np.arange(len(y)) < 20, kinds, None)).to_csv("a.csv", index=False)
    return y


def test_count_comes_from_the_data_and_the_table_is_kept(run, groups):
    summary = run("cluster a.csv --ignore kind --json").json
    written = pd.read_csv(summary["written"][0])
    assert adjusted_rand_score(groups, written.pop("cluster_predicted")) == 1
    assert written.equals(pd.read_csv("a.csv"))
    assert [facts["rows"] for facts in summary["clusters"]] == [30] * 4


def test_labels_guide_and_the_saved_model_repeats_the_clusters(run, groups):
    result = run("cluster a.csv -k 4 --target kind -o b.csv --model m.skm")
    assert "0: 30 rows (25%), labeled ant" in result.out
    found = pd.read_csv("b.csv").cluster_predicted
    assert adjusted_rand_score(groups, found) == 1
    assert (found[groups == 1] == 1).all()
    assert run("predict m.skm a.csv -o c.csv").status == 0
    assert Path("c.csv").read_text() == Path("b.csv").read_text()


def test_too_few_distinct_rows_are_reported(run):
    Path("a.csv").write_text("x,y\n" + "1,2\n5,3\n" * 10)
    result = run("cluster a.csv -k 4 --json")
    assert "distinct" in result.err
    assert len(result.json["clusters"]) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-k 1", "--clusters"),
        ("-k 150", "120 rows"),
        ("--target sort", "sort"),
        ("--target kind --unlabeled bee", "two classes"),
        ("-k 2 --target a", "Column 'a'"),
        ("-o a.csv", "--overwrite"),
    ],
)
def test_mistakes_get_one_line_and_no_file(run, groups, options, cause):
    assert cause in run(f"cluster a.csv {options}").error
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


def test_a_column_of_labels_is_no_feature_unless_it_is_given_a_type(run, groups):
    result = run("cluster a.csv --json")
    assert "'kind'" in result.err
    assert "--target" in result.err
    assert "kind" in result.json["set_aside"]
    pd.read_csv("a.csv").assign(kind=1, Label=np.arange(120) % 2).to_csv("b.csv", index=False)
    assert "Label" in run("cluster b.csv --json").json["set_aside"]
    assert "Label" in run("cluster b.csv --use a,b,Label --overwrite --json").json["columns"]


def test_stand_ins_for_gaps_do_not_make_the_clusters(run):
    X, y = load_wine(return_X_y=True)
    X[np.random.default_rng(0).random(X.shape) < 0.02] = -999
    pd.DataFrame(X).add_prefix("f").to_csv("a.csv", index=False)
    assert run("cluster a.csv -k 3 -o b.csv").status == 0
    assert adjusted_rand_score(y, pd.read_csv("b.csv").cluster_predicted) > 0.8


def test_each_cluster_is_described_in_the_summary_and_the_report(run, groups):
    result = run("cluster a.csv --ignore kind -o b.csv --report r.html --json")
    found = pd.read_csv("b.csv").cluster_predicted.to_numpy()
    text, page = run("cluster a.csv --ignore kind").out, Path("r.html").read_text()
    for number, facts in enumerate(result.json["clusters"]):
        positions = np.array(facts["typical_rows"]) - 2  # the header is row 1
        assert (found[positions] == number).all()
        assert facts["traits"][0].startswith(f"{'abcd'[groups[positions[0]]]} high (")
        assert facts["traits"][0] in text
        assert facts["traits"][0] in page


def test_cells_stay_text_in_the_report(run):
    cells = ["<script>alert(1)</script>", "<b>bold"] * 20
    pd.DataFrame({"<i>": cells, "x": [0, 9] * 20}).to_csv("a.csv", index=False)
    assert run("cluster a.csv --report r.html").status == 0
    page = Path("r.html").read_text()
    assert "&lt;i&gt; = &lt;b&gt;bold" in page
    assert "<script" not in page


def test_label_points_out_the_groups_without_labels(run, groups):
    kinds = np.array(["ant", "bee", None, None])[groups]
    table = pd.read_csv("a.csv").assign(kind=np.where(np.arange(120) < 40, kinds, None))
    table.to_csv("a.csv", index=False)
    assert "may be a new class" in run("label a.csv -t kind -o b.csv --report r.html").out
    assert "Possible new classes" in Path("r.html").read_text(encoding="utf-8")
    found = run("label a.csv -t kind -o c.csv --json").json["new_classes"]
    assert sorted(groups[group["typical_rows"][0] - 2] for group in found) == [2, 3]
