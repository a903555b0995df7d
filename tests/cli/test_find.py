"""Finding, reasons, leaks and drift, from files to what the user sees."""

import re

import numpy as np
import pandas as pd
import pytest

import semikernel as sk


@pytest.fixture
def claims(run):
    """1,000 rows, of which the first 60 are frauds; ten of those are labeled."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1000, 3)).round(3), columns=["cost", "delay", "age"])
    table.loc[:59, "cost"] += 3
    table["kind"] = np.where(table.index < 10, "fraud", None)
    table.to_csv("claims.csv", index=False)
    return table


def truth(rows):
    return np.where(np.asarray(rows) < 60, "fraud", "fine")


def test_a_list_that_is_handed_back_tells_how_many_are_left(run, claims):
    first = run("find claims.csv -t kind -n 40 -o list.csv --json").json
    assert first["left"]["value"] is None
    assert "--share" in first["caveat"]
    batch = pd.read_csv("list.csv")
    assert batch["source_row"].tolist() == first["found"]
    batch["kind"] = truth(batch["source_row"] - 2)
    assert (n_found := (batch["kind"] == "fraud").sum()) >= 20  # by chance, 2
    batch.to_csv("list.csv", index=False)

    line = "find claims.csv -t kind --labels list.csv"
    assert "--class" in run(line).error
    second = run(f"{line} --class Fraud --json").json
    assert second["left"]["low"] <= 50 - n_found <= second["left"]["high"] < 200
    assert not set(second["found"]) & set(first["found"])
    shown = run(f"{line} --class fraud")
    assert "kind_probability_fraud" in shown.out
    assert f"about {second['left']['value']} (90% interval" in shown.err
    assert "may hold your labels" in run("find claims.csv -t kind -o list.csv").error


def test_the_loop_knows_that_found_rows_were_searched_for(claims):
    loop = sk.LabelingLoop(claims.drop(columns="kind"), claims["kind"])
    rows = loop.find("fraud")[:40]
    loop.add_labels(rows, truth(rows))
    assert set(loop.labels.origins[rows]) == {"searched"}
    assert loop.find("fraud").left.value is not None


@pytest.fixture
def leaky(claims):
    claims.loc[100:129, "kind"] = "fine"
    claims.insert(0, "refund", np.where(claims["kind"].notna(), 25 + claims.index, 0))
    claims.to_csv("claims.csv", index=False)
    return claims


@pytest.mark.parametrize("method", ["auto", "mssksc"])
def test_a_leak_is_named_and_changes_no_label(run, leaky, method):
    line = f"label claims.csv -t kind --method {method} --no-estimate"
    summary = run(f"{line} -o with.csv --json").json
    assert summary["set_aside"] == {"refund": "gives the label away"}
    run(f"{line} -o without.csv --ignore refund")
    pd.testing.assert_frame_equal(pd.read_csv("with.csv"), pd.read_csv("without.csv"))


def test_a_leak_is_set_aside_by_a_plain_fit_and_when_labels_come_late(leaky):
    X, y = leaky.drop(columns="kind"), leaky["kind"]
    with pytest.warns(UserWarning, match="'refund'"):
        assert "refund" in sk.SemiKernelClassifier().fit(X, y).encoder_.set_aside_
    loop = sk.LabelingLoop(X)
    assert "refund" in loop.index.encoder.kinds_
    loop.add_labels(y.dropna().index, y.dropna())
    with pytest.warns(UserWarning, match="'refund'"):
        assert "refund" in loop.model.encoder_.set_aside_


def test_a_flag_on_labeled_frauds_alone_stops_with_both_remedies(run, claims):
    claims.loc[100:199, "kind"] = "fine"
    claims.assign(flag=np.where(claims.index < 10, "x", None)).to_csv("claims.csv", index=False)
    line = "label claims.csv -t kind --no-estimate"
    keep, ignore = re.findall(r"--column flag=\w+", run(line).error)
    assert run(f"{line} {keep} -o kept.csv --json").json["set_aside"] == {}
    assert "flag" in run(f"{line} {ignore} -o ignored.csv --json").json["set_aside"]


def test_a_loop_that_uses_up_a_flag_goes_on_with_it(run, claims):
    claims.loc[100:199, "kind"] = "fine"
    claims.assign(flag=claims.index < 14).to_csv("claims.csv", index=False)
    loop = sk.LabelingLoop.from_file("claims.csv", "kind", store="claims.labels")
    loop.add_labels(loop.offer(np.arange(10, 14), "audit"), "fraud")
    loop.add_labels([500], "fine")
    assert "flag" in loop.model.encoder_.kinds_
    line = "label claims.csv -t kind --labels claims.labels --no-estimate --json"
    assert run(line).json["set_aside"] == {}


def test_label_gives_reasons(run, leaky):
    reasons = run("label claims.csv -t kind -o out.csv --json").json["reasons"]
    assert next(iter(reasons["columns"])) == "cost"


@pytest.mark.parametrize("method", ["auto", "mssksc"])
def test_predict_tells_of_drift(run, leaky, method):
    run(f"label claims.csv -t kind --method {method} --no-estimate --model m.skm")
    leaky.loc[:199, "delay"] += 10
    leaky.to_csv("new.csv", index=False)
    assert "in delay (20%)" in run("predict m.skm new.csv -o a.csv").out
    drift = run("predict m.skm new.csv -o b.csv --json").json["drift"]
    assert drift["share"] == pytest.approx(0.2, abs=0.02)
