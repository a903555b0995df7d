import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_iris


@pytest.fixture(autouse=True)
def flowers(tmp_path):
    iris = load_iris(as_frame=True)
    table = iris.data.assign(kind=pd.Series(iris.target_names[iris.target])[::3])
    table.to_csv(tmp_path / "flowers.csv", index=False)


def test_methods_are_ranked_and_drawn(run):
    result = run("evaluate flowers.csv -t kind --points 2 --plot curves.png")
    assert result.status == 0, result.err
    scores = [line.split()[-1] for line in result.out.splitlines() if line.endswith("%")]
    assert len(scores) == 9
    assert scores == sorted(scores, key=lambda score: -float(score[:-1]))
    assert Image.open("curves.png").width > 800


def test_scripts_get_the_curves(run):
    curves = pd.DataFrame(
        run("evaluate flowers.csv -t kind --points 1 --balanced --json").json["curves"]
    )
    assert set(curves["labels"]) == {40}
    assert curves.set_index("method").loc["default", "balanced_accuracy"] > 0.85


def test_bad_requests_get_one_line(run, tmp_path):
    assert ".png, .svg or .pdf" in run("evaluate flowers.csv -t kind --plot curves.doc").error
    (tmp_path / "few.csv").write_text("x,y\n1.5,a\n2.5,a\n7.5,b\n8.5,b\n3.5,\n")
    assert "Too few labels" in run("evaluate few.csv -t y").error
