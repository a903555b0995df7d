from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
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
