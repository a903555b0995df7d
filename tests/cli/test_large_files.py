"""Files beyond memory, in one process and on a real cluster."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from subsamples import hold_at_most

import semikernel as sk
from semikernel import workflow
from semikernel.io import sources
from semikernel.io.tables.formats import delimited, parquet

N, HELD = 6000, 500
RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.choice(["cat", "dog", "owl"], N, p=[0.6, 0.38, 0.02])
TABLE = pd.DataFrame(
    {
        "n": RANDOM.permutation(N),
        "x": (RANDOM.normal(size=N) + 3.5 * (TRUTH == "dog")).round(4),
        "z": (RANDOM.normal(size=N) + 9 * (TRUTH == "owl")).round(4),
        "color": RANDOM.choice(["red", "blue"], N),
        "kind": np.where(np.arange(N) % 37 == 0, TRUTH, None),
    }
)
N_LABELED = TABLE["kind"].notna().sum()


@pytest.fixture(autouse=True)
def large_file(run, monkeypatch):
    hold_at_most(monkeypatch, HELD)
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 30_000)
    monkeypatch.setattr(sources, "CHUNK_CELLS", 1)
    monkeypatch.setattr("semikernel.labeling.sampling.MAX_CACHED_BYTES", 0)
    TABLE.to_csv("data.csv", index=False)


def fill_in(name, column):
    batch = pd.read_csv(name)
    batch.assign(kind=TRUTH[batch[column] - 2]).to_csv(name, index=False)
    return batch[column].to_numpy() - 2


def test_label_holds_a_sample_and_speaks_of_all_rows(run):
    summary = run("label data.csv -t kind -o out.csv --model m.skm --novelty --json").json
    out, is_given = pd.read_csv("out.csv"), TABLE["kind"].notna()
    assert (summary["rows"], summary["labeled"]) == (N, N_LABELED)
    assert summary["sampled"] < 1.2 * HELD
    assert list(summary["set_aside"]) == ["n"]
    assert out["n"].equals(TABLE["n"])
    assert (out["kind_predicted"] == TRUTH)[is_given].all()
    accuracy = (out["kind_predicted"] == TRUTH)[~is_given].mean()
    assert accuracy > 0.93
    assert summary["predicted"] == out["kind_predicted"][~is_given].value_counts().to_dict()
    for row in summary["estimate"]["classes"]:
        assert 0.9 * row["count_low"] < np.sum(row["class"] == TRUTH) < 1.1 * row["count_high"]
    run("predict m.skm data.csv -o again.csv")
    assert pd.read_csv("again.csv")["kind_predicted"][~is_given].equals(
        out["kind_predicted"][~is_given]
    )


def drawn_from(table, seed=0):
    table.to_csv("data.csv", index=False)
    data = workflow.Dataset("data.csv", "kind", sample_seed=seed)
    return table.iloc[data.subsample.positions[data.subsample.is_drawn]]


def test_the_sample_follows_from_the_cells_but_not_from_their_order_or_the_labels():
    drawn = set(drawn_from(TABLE)["n"])
    assert set(drawn_from(TABLE.sort_values("z").iloc[:, ::-1])["n"]) == drawn
    assert set(drawn_from(TABLE.assign(kind=TABLE["kind"].shift(1)))["n"]) == drawn
    assert len(set(drawn_from(TABLE, seed=1)["n"]) & drawn) < len(drawn) / 4


def test_a_sample_of_few_distinct_rows_keeps_its_size_and_their_shares():
    table = pd.DataFrame({"pet": TRUTH, "note": "the same in each row", "kind": TABLE["kind"]})
    counts = drawn_from(table)["pet"].value_counts()
    assert counts.to_dict() == drawn_from(table.sort_values("pet"))["pet"].value_counts().to_dict()
    assert counts.sum() == pytest.approx(HELD, rel=0.15)
    assert counts["dog"] / counts.sum() == pytest.approx(0.38, abs=0.07)


@pytest.mark.filterwarnings("ignore:.*taken as unlabeled")
def test_whatever_fills_most_of_a_chunk_may_be_a_class_or_a_gap():
    kinds = np.where(np.arange(N) < 2500, "cat", TABLE["kind"].fillna("NA"))
    TABLE.assign(kind=kinds).to_csv("data.csv", index=False)
    data = workflow.Dataset("data.csv", "kind", sample_seed=0)
    assert data.labels.counts == pd.Series(kinds[kinds != "NA"]).value_counts().to_dict()
    assert len(data) < np.sum(kinds != "NA") + HELD


@pytest.mark.parametrize("kinds", [TABLE["kind"], TRUTH], ids=["few labels", "all labels"])
def test_a_title_stays_in_place(run, kinds):
    Path("data.csv").write_text(
        "Pets of the year\n\n" + TABLE.assign(kind=kinds).to_csv(index=False)
    )
    run("label data.csv -t kind -o out.csv --no-estimate --model m.skm")
    lines = Path("out.csv").read_text().splitlines()
    assert (lines[0].rstrip(","), len(lines)) == ("Pets of the year", N + 3)


def test_batches_and_stores_find_rows_outside_the_sample_after_sorting(run):
    sk.LabelingLoop.from_file("data.csv", "kind", store="s.labels").add_labels([1, 2, 3], "new")
    TABLE[4:9].assign(kind="more").to_csv("more.csv", index=False)
    TABLE.sort_values("x").to_csv("data.csv", index=False)
    run("label data.csv -t kind -o out.csv --labels s.labels --labels more.csv --no-estimate")
    out = pd.read_csv("out.csv", index_col="n").loc[TABLE["n"][1:9]]
    assert out["kind_predicted"].tolist() == ["new"] * 3 + ["more"] * 5
    assert (out["kind_confidence"] == 1).all()


@pytest.mark.parametrize(("method", "bound"), [("auto", 0.04), ("mssksc", 0.06)])
def test_an_audit_comes_from_all_rows_and_vouches_for_all(run, method, bound):
    run("suggest data.csv -t kind --audit -n 300 -o audit.csv")
    sample = workflow.Dataset("data.csv", "kind", sample_seed=0).subsample.positions
    assert np.isin(fill_in("audit.csv", "audit_row"), sample).mean() < 0.2
    command = f"label data.csv -t kind -o out.csv --labels audit.csv --method {method}"
    summary = run(f"{command} --max-error {bound} --no-estimate --json").json
    out = pd.read_csv("out.csv")
    is_accepted = out["kind_status"] == "accepted"
    assert N / 2 < summary["accepted"]["rows"] == is_accepted.sum() < N - N_LABELED - 300
    assert (out["kind_predicted"] != TRUTH)[is_accepted].mean() < bound


@pytest.mark.parametrize("command", ["find", "suggest"])
def test_a_search_ranks_all_rows(run, command):
    summary = run(f"{command} data.csv -t kind --class owl -n 80 -o batch.csv --json").json
    rows = fill_in("batch.csv", "source_row")
    assert np.mean(TRUTH[rows] == "owl") > 0.9  # the sample has about ten
    assert TABLE["kind"][rows].isna().all()
    assert pd.read_csv("batch.csv")["n"].tolist() == TABLE["n"][rows].tolist()
    assert summary.get("found", summary.get("suggested")) == (rows + 2).tolist()


def kill_one_worker(folder):
    """A plugin with which the first worker to write a part dies before it can say so."""

    class DieOnce(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "memory" and any(folder.glob(".killed-*/new/part-*")):
                with suppress(FileExistsError):
                    (folder / "died").touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)

    return DieOnce()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cluster_gives_the_same_labels_even_if_a_worker_is_killed(run, monkeypatch):
    Path("rows").mkdir()
    for number, rows in enumerate(np.array_split(np.arange(N), 4)):
        TABLE.iloc[rows].to_parquet(f"rows/{number}.parquet", row_group_size=750)
    monkeypatch.setattr(parquet, "_PART_CELLS", 1)
    alone = run("label rows -t kind -o alone.parquet --model m.skm --no-estimate --json").json
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        dask = f"--dask {cluster.scheduler_address} --json"
        with Client(cluster, set_as_default=False) as client:
            client.register_plugin(kill_one_worker(Path.cwd()))
        shared = run(f"label rows -t kind -o killed --no-estimate {dask}").json
        predicted = run(f"predict m.skm rows {dask}").json
        TABLE.assign(z=1e6 * TABLE["z"]).to_parquet("rows/9.parquet")
        assert "'z'" in run(f"predict m.skm rows -o broken {dask}").error
        assert "would be lost" in run(f"predict m.skm alone.parquet -o rows {dask}").error
        assert "folder of Parquet files" in run(f"predict m.skm rows -o out.csv {dask}").error
    assert shared["predicted"] == alone["predicted"]
    pd.testing.assert_frame_equal(
        pd.read_parquet("killed"), pd.read_parquet("alone.parquet"), atol=2e-4
    )
    assert predicted["rows"] == len(pd.read_parquet("rows_labeled")) == N
    assert len([*Path("killed").iterdir()]) == 8
    expected = {"alone.parquet", "data.csv", "died", "killed", "m.skm", "rows", "rows_labeled"}
    assert {path.name for path in Path().iterdir()} == expected


def test_a_column_that_counts_all_rows_is_named_as_an_identifier(run):
    summary = run("label data.csv -t kind -o out.csv --no-estimate --model m.skm --json").json
    assert summary["set_aside"] == sk.load("m.skm").encoder_.set_aside_ == {"n": "identifier"}


def test_a_loop_on_a_sample_names_rows_by_their_place_in_the_file():
    loop = sk.LabelingLoop.from_file("data.csv", "kind", sample_seed=0)
    outside = np.setdiff1d(np.arange(N), loop.subsample.positions)
    new = outside[TRUTH[outside] == "owl"][:5]
    loop.add_labels(new, "hoot")
    suggested = loop.suggest(20)
    assert suggested.max() > len(loop.X)
    assert not loop.labels.is_labeled[suggested].any()
    result = workflow.export(loop, "out.csv", estimate=False)
    assert len(result.data) < N / 5
    out = pd.read_csv("out.csv")
    assert np.flatnonzero(out["kind"] == "hoot").tolist() == new.tolist()
    assert loop.model.transduction_.tolist() == out["kind_predicted"].tolist()
