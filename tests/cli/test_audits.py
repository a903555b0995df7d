"""An audit vouches for the rows that it was drawn from, through a loop, a store and batches."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from subsamples import hold_at_most

import semikernel as sk
from semikernel import workflow
from semikernel.io.tables.formats import delimited

N, N_NEW = 600, 150
TRUTH = np.array(["ant", "bee"] * ((N + N_NEW) // 2), object)
POINTS = np.random.default_rng(0).normal(size=(N + N_NEW, 2)) + 9 * (TRUTH == "ant")[:, None]
ALL = pd.DataFrame(POINTS.round(4), columns=["x", "y"]).assign(n=range(N + N_NEW), kind=None)
TABLE = ALL[:N]
ON = "data.csv -t kind --ignore n"


@pytest.fixture(autouse=True)
def table(run):
    TABLE.to_csv("data.csv", index=False)
    Path("batches").mkdir()


def fill_in(name):
    batch = pd.read_csv(name)
    (batch := batch.assign(kind=TRUTH[batch["n"]])).to_csv(name, index=False)
    return batch


@pytest.fixture(scope="module")
def filled_batches():
    """The bytes of each batch, oldest first, once a test has made them."""
    return {}


@pytest.fixture
def audit(run, filled_batches):
    """A folder in which the audit comes first by its name."""
    for name, options in ("batch1", "-n 20"), ("audit", "--labels batches --audit -n 100"):
        path = Path(f"batches/{name}.csv")
        if name not in filled_batches:
            run(f"suggest {ON} {options} -o {path}")
            fill_in(path)
            filled_batches[name] = path.read_bytes()
        path.write_bytes(filled_batches[name])
    return pd.read_csv("batches/audit.csv")


def accepted(run, labels="batches"):
    """The keys of the accepted rows, and all that the command said."""
    result = run(f"label {ON} --labels {labels} --max-error 0.1 --no-estimate -o out.csv")
    assert result.status == 0, result.err
    out = pd.read_csv("out.csv", sep=None, engine="python")
    return set(out["n"][out["kind_status"] == "accepted"]), " ".join(
        (result.out + result.err).split()
    )


def audited_loop(**options):
    loop = sk.LabelingLoop.from_file("data.csv", "kind", ignore="n", **options)
    for is_audit, n in [(False, 20), (True, 100)]:
        rows = loop.suggest(n, audit=is_audit)
        loop.add_labels(rows, TRUTH[rows])
    return loop


def test_a_folder_keeps_the_order_in_which_its_batches_were_made(run, audit):
    assert len(accepted(run)[0]) == N - 120


def test_a_record_survives_sorting_and_a_spreadsheet(run, audit):
    audit.sort_values("x").to_excel("batches/audit.xlsx", index=False)
    Path("batches/audit.csv").unlink()
    TABLE.sort_values("y").assign(extra="new").to_csv("data.csv", index=False, sep=";", decimal=",")
    assert len(accepted(run)[0]) == N - 120
    labels = sk.LabelingLoop.from_file("data.csv", "kind", labels="batches").labels
    assert TABLE.sort_values("y")["n"].iloc[labels.audit].tolist() == audit["n"].tolist()


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("source", ["batches", "s.labels"])
def test_rows_that_came_after_the_audit_are_not_accepted(
    run, request, monkeypatch, source, is_large
):
    if is_large:
        monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 3000)
        hold_at_most(monkeypatch, 300)
    if source == "batches":
        request.getfixturevalue("audit")
        ALL.to_csv("data.csv", index=False)
    else:
        audited_loop(store=source)
        ALL.sort_values("x").to_csv("data.csv", index=False)
    rows, said = accepted(run, source)
    assert (len(rows), max(rows) < N) == (N - 120, True)
    assert f"not drawn from {N_NEW} of the rows" in said


def test_an_audit_outlives_dates_in_another_style(run):
    table = TABLE.assign(day=pd.date_range("2024-01-01", periods=N))
    table.to_csv("data.csv", index=False)
    run(f"suggest {ON} --audit -n 100 -o audit.csv")
    table.to_csv("data.csv", index=False, date_format="%d/%m/%Y")
    (draw,) = workflow.Dataset("data.csv", "kind", labels="audit.csv").labels.draws
    assert draw.among.all()


def test_a_stores_audit_outlives_a_new_numbering(run):
    audited_loop(store="s.labels")
    TABLE.sort_values("x").assign(n=range(N)).to_csv("data.csv", index=False)
    assert len(accepted(run, "s.labels")[0]) == N - 120


def test_an_audit_after_a_column_was_renamed_vouches_for_its_rows():
    audited_loop(store="s.labels")
    TABLE.rename(columns={"y": "z"}).to_csv("data.csv", index=False)
    loop = sk.LabelingLoop.from_file("data.csv", "kind", store="s.labels")
    loop.suggest(100, audit=True)
    assert loop.labels.draws[-1].among.sum() == N - 120


def test_a_loop_on_more_rows_accepts_only_the_earlier_ones():
    loop = sk.LabelingLoop(POINTS[:N])
    for is_audit, n in [(False, 20), (True, 100)]:
        rows = loop.suggest(n, audit=is_audit)
        loop.add_labels(rows, TRUTH[rows])
    loop.keep_in("s.labels")
    result = sk.LabelingLoop(POINTS, store="s.labels").accept(0.1)
    assert sorted(result.rows) == sorted(loop.accept(0.1).rows)
    assert (len(result.rows), result.n_uncovered) == (N - 120, N_NEW)


@pytest.mark.parametrize("changed", [ALL.sort_values("x"), TABLE.assign(y=TABLE["y"].round(1))])
def test_a_batch_that_cannot_tell_its_rows_vouches_for_none(run, audit, changed):
    changed.to_csv("data.csv", index=False)
    rows, said = accepted(run)
    assert not rows
    assert "no longer together in the table" in said


def test_an_audit_needs_the_batches_that_came_before_it(run, audit):
    TABLE.assign(kind=np.where(TABLE["n"] < 4, TRUTH[:N], None)).to_csv("data.csv", index=False)
    rows, said = accepted(run, "batches/audit.csv")
    assert not rows
    assert "missing from --labels" in said


def test_rows_that_are_deleted_from_the_batch_count_as_errors(run, audit):
    audit[:-15].to_csv("batches/audit.csv", index=False)
    rows, said = accepted(run)
    assert not rows
    assert "count as errors: 15 of them" in said


def test_audit_rows_that_leave_the_table_count_as_errors(run):
    drawn = audited_loop(store="s.labels").labels.audit
    TABLE.drop(drawn[:15]).to_csv("data.csv", index=False)
    rows, said = accepted(run, "s.labels")
    assert not rows
    assert "count as errors: 15 of them" in said


def test_an_audit_in_a_batch_tests_the_labels_of_a_store(run):
    loop = sk.LabelingLoop.from_file("data.csv", "kind", ignore="n", store="s.labels")
    loop.add_labels(rows := loop.suggest(20), TRUTH[rows])
    run(f"suggest {ON} --labels s.labels --audit -n 100 -o audit.csv")
    fill_in("audit.csv")
    assert len(accepted(run, "audit.csv --labels s.labels")[0]) == N - 120


def test_a_batch_keeps_the_audit_answers_that_a_store_repeats(run):
    """Someone fills in the audit, while another goes on in the page and meets the same rows."""
    loop = sk.LabelingLoop.from_file("data.csv", "kind", ignore="n", store="my.labels")
    loop.add_labels(range(20), TRUTH[:20])
    run(f"suggest {ON} --labels my.labels --audit -n 100 -o audit.csv")
    both = fill_in("audit.csv")["n"][:15].to_numpy()
    loop.add_labels(both, TRUTH[both], "suggested")
    rows, said = accepted(run, "my.labels --labels audit.csv")
    assert len(rows) == N - 120
    assert "wait for a label" not in said


def test_an_export_goes_on_with_its_audit(run, audit):
    rows = accepted(run)[0]
    Path("out.csv").replace("data.csv")
    assert accepted(run)[0] == rows


def test_a_bulk_label_does_not_answer_the_audit():
    loop = sk.LabelingLoop(POINTS[:N], np.where(np.arange(N) < 20, TRUTH[:N], None))
    drawn = loop.suggest(100, audit=True)
    is_bulk = (TRUTH[:N] == "ant") & (np.arange(N) >= 20)
    loop.add_labels(is_bulk, "ant")
    loop.add_labels(drawn[~is_bulk[drawn]], "bee")
    waiting = drawn[is_bulk[drawn]]
    assert "audit" not in loop.labels.origins[waiting]
    assert (loop.accept(0.1).n_accepted, loop.accept(0.1).n_waiting) == (0, len(waiting))
    assert loop.suggest(len(waiting), audit=True).tolist() == waiting.tolist()
    loop.add_labels(waiting, "ant")
    assert loop.accept(0.1).share == 1


def test_a_file_of_bulk_labels_does_not_answer_the_audit(run, audit):
    audit.assign(kind=None).to_csv("batches/audit.csv", index=False)
    TABLE[:400].assign(kind=TRUTH[:400]).to_csv("rule.csv", index=False)
    for files in (["batches", "rule.csv"], ["rule.csv", "batches"]):
        labels = sk.LabelingLoop.from_file("data.csv", "kind", labels=files).labels
        assert len(labels.awaiting_audit) == 100


def test_a_later_batch_corrects_an_earlier_one(run, audit):
    first = pd.read_csv("batches/batch1.csv")
    corrected = first[:1].assign(kind="cat")
    run(f"suggest {ON} --labels batches -n 5 -o batches/another.csv")
    pd.concat([fill_in("batches/another.csv"), corrected]).to_csv(
        "batches/another.csv", index=False
    )
    assert run(f"label {ON} --labels batches --no-estimate --json").json["labels"]["cat"] == 1

    corrected.to_csv("copy.csv", index=False)
    both = f"label {ON} --no-estimate -o out.csv --labels batches/batch1.csv"
    assert "--corrections" in run(f"{both} --labels copy.csv").error
    assert run(f"{both} --corrections copy.csv --json").json["labels"]["cat"] == 1


def test_batches_can_be_merged_into_one_file_and_an_audit_split_among_two(run, audit):
    run(f"suggest {ON} --labels batches -n 5 -o batches/later.csv")
    first, later = pd.read_csv("batches/batch1.csv"), fill_in("batches/later.csv")
    apart, rows = workflow.Dataset("data.csv", "kind", labels="batches").labels, accepted(run)[0]
    assert len(rows) == N - 125
    pd.concat([later, audit, first]).to_csv("all.csv", index=False)
    pd.concat([first, audit[:50]]).to_csv("one.csv", index=False)
    pd.concat([audit[50:], later]).to_csv("two.csv", index=False)
    for files in (["all.csv"], ["two.csv", "one.csv"], ["batches", "all.csv"]):
        labels = workflow.Dataset("data.csv", "kind", labels=files).labels
        assert labels.order.tolist() == apart.order.tolist()
        assert labels.origins.tolist() == apart.origins.tolist()
    assert accepted(run, "two.csv --labels one.csv")[0] == rows
    assert "--overwrite" in run(f"label {ON} --labels batches -o two.csv").error


def test_two_audits_that_were_drawn_side_by_side_stay_apart(run, audit):
    run(f"suggest {ON} --labels batches/batch1.csv --audit -n 100 --seed 1 -o batches/other.csv")
    other = fill_in("batches/other.csv")
    draws = workflow.Dataset("data.csv", "kind", labels="batches").labels.draws
    assert [list(draw.rows) for draw in draws] == [list(audit["n"]), list(other["n"])]


def test_rows_that_are_added_to_an_audit_are_no_part_of_it(run, audit):
    first = pd.read_csv("batches/batch1.csv")[:1]
    new = TABLE.drop([*audit["n"], *pd.read_csv("batches/batch1.csv")["n"]])[:1]
    pd.concat([new.assign(kind="cat"), first.assign(kind="cat"), audit]).to_csv(
        "batches/audit.csv", index=False
    )
    labels = workflow.Dataset("data.csv", "kind", labels="batches").labels
    assert labels.origins[[*new["n"], *first["n"]]].tolist() == ["given", "suggested"]
    assert (labels.counts["cat"], labels.order[-1]) == (2, new["n"].item())


@pytest.mark.parametrize("file", ["data.csv", "out.csv"])
def test_a_later_batch_corrects_a_row_of_the_audit_also_in_an_export(run, audit, file):
    accepted(run)
    run(f"suggest {ON} --labels batches -n 5 -o batches/later.csv")
    later = pd.concat([fill_in("batches/later.csv"), audit[:1].assign(kind="cat")])
    later.to_csv("batches/later.csv", index=False)
    loop = sk.LabelingLoop.from_file(file, "kind", labels="batches", ignore="n")
    assert loop.labels.y[audit["n"][0]] == "cat"
    assert loop.labels.origins[later["n"]].tolist() == ["suggested"] * 5 + ["audit"]
    result = loop.accept(0.1)
    assert (result.n_audited, result.n_lost, result.share) == (100, 0, 1)


def test_a_row_is_not_accepted_as_a_class_that_it_is_not():
    loop = audited_loop()
    row, *others = loop.accept(0.1).rows
    loop.reject_class(row, TRUTH[row])
    assert sorted(loop.accept(0.1).rows) == sorted(others)


def test_an_audit_without_a_model_to_test_is_pointed_out_before_its_first_row(run):
    with pytest.warns(UserWarning, match="at least two classes first"):
        sk.LabelingLoop(POINTS).suggest(200, audit=True)
    result = run(f"suggest {ON} --audit -o audit.csv")
    assert " ".join((result.out + result.err).split()).count("two classes first") == 1


@pytest.mark.parametrize("batch", ["batches/batch1.csv", "batches/audit.csv"])
def test_no_command_replaces_a_filled_batch_unasked(run, audit, batch):
    before = Path(batch).read_bytes()
    TABLE.assign(kind=np.where(TABLE["n"] < 8, TRUTH[:N], None)).to_csv("data.csv", index=False)
    run(f"label {ON} --no-estimate --model m.skm")
    for command in (f"label {ON}", "predict m.skm data.csv", f"cluster {ON}", f"suggest {ON}"):
        assert "--overwrite" in run(f"{command} -o {batch}").error
    assert Path(batch).read_bytes() == before
    assert run(f"predict m.skm data.csv -o {batch} --overwrite").status == 0
    assert run(f"predict m.skm data.csv -o {batch}").status == 0
