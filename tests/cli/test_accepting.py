import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from semikernel import LabelingLoop

X, CODES = make_blobs(700, centers=[[0, 0], [9, 0], [0, 3.5]], random_state=0)
TRUTH = np.array(["a", "b", "c"], object)[CODES]
GIVEN = np.where(np.arange(700) < 30, TRUTH, None)


@pytest.fixture(autouse=True)
def table(tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "kind": GIVEN})
    frame.to_csv(tmp_path / "rows.csv", index=False)


def test_following_the_advice_leads_to_accepted_rows(run):
    first = run("label rows.csv -t kind --max-error 0.03 --no-estimate -o out.csv")
    assert pd.read_csv("out.csv")["kind_status"].value_counts().to_dict() == {"given": 30}
    command = re.search(r"semikernel (suggest .* --audit .*)", first.out)[1]
    forecast = run(f"{command} --json").json["forecast"]
    batch = pd.read_csv("audit.csv")
    batch.assign(kind=TRUTH[batch["audit_row"] - 2]).to_csv("audit.csv", index=False)

    line = "label rows.csv -t kind --max-error 0.03 --labels audit.csv -o out.csv --json"
    summary, out = run(f"{line} --report report.html").json, pd.read_csv("out.csv")
    is_accepted = out["kind_status"] == "accepted"
    assert 0.5 < summary["accepted"]["share"] < 1
    assert forecast["low"] <= summary["accepted"]["share"] <= forecast["high"]
    assert summary["accepted"]["rows"] == is_accepted.sum()
    assert summary["accepted"]["counts"] == dict(out["kind_predicted"][is_accepted].value_counts())
    assert summary["accepted"]["lowest_error"] <= 0.03
    assert (out["kind_status"] == "given").sum() == 30 + len(batch)
    assert out["kind_predicted"].isna().equals(out["kind_status"].isna())
    assert (out["kind_predicted"] != TRUTH)[is_accepted].mean() <= 0.03
    for row in summary["estimate"]["classes"]:
        assert row["count"] == pytest.approx(np.sum(row["class"] == TRUTH), abs=15)
    assert f"By class: a ({summary['accepted']['counts']['a']})" in Path("report.html").read_text(
        encoding="utf-8"
    )
    again = run("label out.csv -t kind --no-estimate -o again.csv --json").json
    assert set(again["columns"]) == {"x", "z"}


def test_the_loop_plans_for_its_first_draw_also_after_a_restart(tmp_path):
    loop = LabelingLoop(X, GIVEN, store=tmp_path / "labels")
    assert (loop.accept().share, loop.accept().n_more) == (0, 200)
    rows = loop.suggest(130, audit=True)
    loop.add_labels(rows, TRUTH[rows])
    result = loop.accept(max_error=0.08)
    assert result.n_audited == 130
    assert result.share > 0.8
    assert np.mean(result.labels != TRUTH[result.rows]) <= 0.08
    later = LabelingLoop(X, GIVEN, store=tmp_path / "labels").accept(max_error=0.08)
    assert later.rows.tolist() == result.rows.tolist()


def test_an_audit_with_one_known_class_is_warned_of_when_it_is_drawn(run):
    frame = pd.read_csv("rows.csv")
    frame.assign(kind=frame["kind"].where(frame["kind"] == "a")).to_csv("rows.csv", index=False)
    assert "two classes first" in run("suggest rows.csv -t kind --audit -n 200 -o audit.csv").out


def test_a_group_column_keeps_its_rows_together(run):
    random = np.random.default_rng(0)
    visits = random.normal(size=(40, 10)).repeat(6, 0) + random.normal(0, 0.4, (240, 10))
    frame = pd.DataFrame(visits).add_prefix("x").assign(patient=np.arange(40).repeat(6) * 7 % 40)
    frame.assign(kind=random.choice(["a", "b"], 40).repeat(6)).to_csv("visits.csv", index=False)
    line = "label visits.csv -t kind --ignore patient -o out.csv --json"
    assert run(line).json["estimate"]["low"] > 0.8
    assert run(f"{line} --group patient").json["estimate"]["accuracy"] < 0.7
    assert "patients" in run(f"{line} --group patients").error


def test_bad_bounds_get_one_line(run):
    assert "--max-error lies between" in run("label rows.csv -t kind --max-error 5").error
    line = "label rows.csv -t kind --max-error 0.05 --min-confidence 0.9"
    assert "Drop --min-confidence" in run(line).error
