"""A label lands on its own row, or is reported."""

import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, assume, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import semikernel as sk
from semikernel import workflow
from semikernel.core.errors import InputError

WORDS = ["price", "late", "parcel", "login", "code", "refund", "today", "again", "help"]


def tickets(n, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": np.arange(n) + 1,
            "amount": random.uniform(10, 500, n).round(4),
            "text": [" ".join(random.choice(WORDS, 7)) for _ in range(n)],
        }
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def placed(table, labels):
    table.to_csv("data.csv", index=False)
    labels.to_csv("labels.csv", index=False)
    return workflow.Dataset("data.csv", "kind", labels="labels.csv").labels.y.tolist()


def stored(before, rows, after):
    """The rows of `after` that get the labels which a store has for `rows` of `before`."""
    before.to_csv("data.csv", index=False)
    sk.LabelingLoop.from_file("data.csv", "kind", store="s.labels").add_labels(rows, "a")
    after.to_csv("data.csv", index=False)
    labels = sk.LabelingLoop.from_file("data.csv", "kind", store="s.labels").labels
    return np.flatnonzero(labels.is_labeled).tolist()


@pytest.mark.parametrize("changed", [["amount"], ["text"], ["id", "text"], ["amount", "text"]])
def test_a_new_export_with_the_same_customers_gets_no_label(changed):
    old = tickets(80, 0).assign(customer=[f"c{n}" for n in range(80)], plan="basic", city="Rome")
    new = tickets(80, 1).assign(id=old["id"] + 500)
    with pytest.warns(UserWarning, match="40 of the 40 labels"):
        assert stored(old, range(40), old.assign(**new[changed])) == []


@pytest.mark.parametrize(
    ("then", "now"),
    [
        (["2024-01-01"], ["2024-01-02"]),
        (["2024-01-01", "2024-01-02"], ["2024-01-03", "2024-01-04"]),
        ([1, 2], [3, 4]),
        (["January"], ["February"]),
    ],
    ids=["a day", "two days", "two weeks", "a month"],
)
def test_the_same_customers_in_another_period_get_no_label(then, now):
    customers = pd.DataFrame({"customer": [f"c{n}" for n in range(80)], "plan": ["a", "b"] * 40})
    old, new = (customers.assign(period=np.resize(values, 80)) for values in (then, now))
    with pytest.warns(UserWarning, match="40 of the 40 labels"):
        assert stored(old, range(40), new) == []


@pytest.mark.parametrize("names", [{0: "no", 1: "yes"}, {"Rome": "Roma"}])
def test_a_column_whose_values_have_new_names_keeps_its_labels(names):
    table = tickets(20, 0).assign(paid=[0, 1] * 10, city=["Rome", "Oslo"] * 10)
    renamed = table.assign(paid=table["paid"].replace(names), city=table["city"].replace(names))
    assert stored(table, range(12), renamed) == [*range(12)]


def test_new_rows_with_few_values_are_not_taken_for_renumbered_ones():
    old, new = (
        pd.DataFrame(np.random.default_rng(seed).integers(8, size=(200, 3))).add_prefix("x")
        for seed in (0, 1)
    )
    with pytest.warns(UserWarning, match="40 of the 40 labels"):
        assert stored(old.reset_index(), range(40), new.reset_index()) == []


def test_a_removed_rows_label_does_not_go_to_a_row_with_its_text():
    table = tickets(20, 0).drop(columns="amount")
    table.loc[15, "text"] = table["text"][0]
    with pytest.warns(UserWarning, match="1 of the 2 labels"):
        assert stored(table, [0, 5], table[1:]) == [4]


def test_a_lone_row_that_was_renumbered_is_told_from_one_that_was_edited():
    table = tickets(20, 0)
    assert stored(table, [0, 15], table.drop(5).assign(id=range(1, 20))) == [0, 14]
    twins = table.assign(**table.iloc[[*range(19), 15], 1:].reset_index(drop=True))
    with pytest.warns(UserWarning, match="1 of the 2 labels"):
        assert stored(
            twins, [0, 15], twins.assign(text=twins["text"].mask(twins["id"] == 16, "x"))
        ) == [0]


def test_texts_that_are_filtered_and_numbered_anew_keep_their_labels():
    table = tickets(90, 0).drop(columns="amount")
    with pytest.warns(UserWarning, match="20 of the 30 labels"):
        assert stored(table, range(30), table[2::3].assign(id=range(30))) == [*range(10)]


def test_a_small_part_that_is_numbered_anew_keeps_its_labels():
    table = tickets(90, 0)
    with pytest.warns(UserWarning, match="26 of the 30 labels"):
        assert stored(table, range(50, 80), table[76:].assign(id=range(14))) == [*range(4)]


def test_codes_too_long_for_a_float_are_told_apart():
    table = pd.DataFrame({"id": [f"123456789012345678{n}" for n in (1, 2)], "x": "same"})
    with pytest.warns(UserWarning, match="1 of the 1 labels"):
        assert stored(table, [0], table[1:]) == []


@pytest.mark.parametrize("first", [10**12, 4006381333930])
def test_a_long_code_does_not_pass_for_a_round_one_near_it(first):
    table = pd.DataFrame({"id": first + np.arange(0, 30, 2), "x": "same"})
    with pytest.raises(InputError, match="does not have"):
        placed(table, pd.DataFrame({"id": [first + 4, first + 1], "kind": "a"}))
    with pytest.warns(UserWarning, match="2 of the 3 labels"):
        assert stored(table, [1, 4, 7], table.drop([1, 4])) == [5]


def test_a_renamed_column_of_texts_outweighs_the_row_numbers():
    table = tickets(40, 0).drop(columns="amount")
    after = table[::-1].assign(id=table["id"].to_numpy()).rename(columns={"text": "body"})
    assert stored(table, range(10), after) == [*range(30, 40)]
    assert placed(after, table[:10].assign(kind="a")) == [None] * 30 + ["a"] * 10


def test_row_numbers_alone_do_not_carry_stored_labels_to_other_texts():
    old, new = (tickets(40, seed).drop(columns="amount") for seed in (0, 1))
    with pytest.raises(InputError, match="'text', which this table lacks"):
        stored(old, range(10), new.rename(columns={"text": "body"}))


@pytest.mark.parametrize("style", ["{}", "T-{:05x}"])
def test_texts_keep_their_labels_under_identifiers_of_another_system(style):
    table = tickets(40, 0).drop(columns="amount")
    old, new = ([style.format(start + 7 * n) for n in range(40)] for start in (100, 5000))
    labels = table.assign(id=old, kind="a")[:10]
    assert placed(table.assign(id=new)[::-1], labels) == [None] * 30 + ["a"] * 10


def test_typography_that_another_program_brought_in_changes_no_row():
    table = pd.DataFrame({"text": ["it's a café - 5 kg", 'say  "when"\r\n...', "other"]})
    typeset = ["it’s a cafe\u0301 – 5\u00a0kg", "say “when” …"]
    assert placed(table, pd.DataFrame({"text": typeset, "kind": ["a", "b"]})) == ["a", "b", None]


def test_a_column_in_another_unit_keeps_its_labels():
    table = tickets(20, 0)
    assert stored(table, range(8), table.assign(amount=table["amount"] * 100)) == [*range(8)]


def test_columns_that_are_rounded_in_different_rows_keep_their_labels():
    table = tickets(40, 0).assign(light=np.arange(40) % 5 + 0.25 * (np.arange(40) % 4 == 0))
    assert stored(table, range(40), table.round(1)) == [*range(40)]


@pytest.mark.parametrize("style", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"])
def test_dates_are_compared_as_their_column_reads_them(style):
    days = pd.to_datetime(["2024-03-04", "2024-04-03", "2024-12-25"])
    labels = pd.DataFrame({"day": ["04/03/2024", "12/25/2024"], "kind": ["a", "b"]})
    assert placed(pd.DataFrame({"day": days.strftime(style), "x": 1}), labels) == [None, "a", "b"]


def test_a_date_that_could_be_either_of_two_rows_stops():
    table = pd.DataFrame({"day": ["2024-03-04", "2024-04-03"], "x": 1})
    with pytest.raises(InputError, match="does not tell the rows"):
        placed(table, pd.DataFrame({"day": ["04/03/2024"], "kind": "a"}))


def test_a_store_remembers_how_its_dates_were_read():
    table = pd.DataFrame({"day": ["04/03/2024", "03/04/2024", "25/12/2024"], "x": 1})
    assert stored(table, [0], table.assign(day=["03/04/2024", "04/03/2024", "12/25/2024"])) == [0]


@pytest.mark.parametrize("offset", [1, 1000])
def test_labels_under_other_ids_are_matched_by_their_text(offset):
    table = tickets(120, 0).drop(columns="amount")
    labels = table[:30].assign(id=table["id"] + offset, kind=[f"c{n}" for n in range(30)], took=3)
    assert placed(table, labels) == [*labels["kind"], *[None] * 90]


@pytest.mark.parametrize("decimals", [0, 2])
@pytest.mark.parametrize("columns", [["id", "amount"], ["id", "amount", "text"]])
def test_a_batch_with_an_identifier_and_a_rounded_column_is_matched(columns, decimals):
    table = tickets(50, 0)[columns]
    labels = table[::-5].round(decimals).assign(kind="a")
    assert placed(table, labels) == ([None] * 4 + ["a"]) * 10


@pytest.mark.filterwarnings("ignore:.*is read as")
def test_polish_letters_are_read_and_keep_their_labels_in_utf_8():
    towns = ["Łódź", "Gdańsk", "Poznań", "Częstochowa", "Białystok"]
    table = pd.DataFrame({"text": [f"Przesyłka {n} do miasta {towns[n % 5]}" for n in range(50)]})
    table.to_csv("data.csv", index=False, encoding="cp1250")
    loop = sk.LabelingLoop.from_file("data.csv", "kind", store="s.labels")
    assert loop.X["text"].tolist() == table["text"].tolist()
    loop.add_labels(range(50), "a")
    table.to_csv("saved.csv", index=False)
    for file, encoding in [("data.csv", "cp1250"), ("saved.csv", None)]:
        data = workflow.Dataset(file, "kind", labels="s.labels", encoding=encoding)
        assert data.labels.is_labeled.all()


CLASSES = st.sampled_from(["ham", "spam", "eggs"])
N = 24


class LabelsFollowTheirRows(RuleBasedStateMachine):
    """A store, a label file and a changing table, against a dictionary by each row's key."""

    def __init__(self):
        super().__init__()
        self.temporary = TemporaryDirectory()
        self.folder = Path(self.temporary.name)
        random = np.random.default_rng(0)
        self.table = pd.DataFrame(
            {
                "code": [f"{code:03d}" for code in np.arange(N) // 2],
                "size": random.normal(size=N),
                "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.permutation(N) * 9, "D"),
                "note": random.choice(["Łódź", "two\nlines", "a, b", None], N),
            }
        )
        self.keys, self.style, self.is_numbered = [*range(N)], "csv", False
        self.changes, self.undone, self.in_file = {}, set(), {}
        self.reopen()

    def teardown(self):
        self.temporary.cleanup()

    def expected(self):
        labels = {}
        for number, (keys, old, new) in self.changes.items():
            if number not in self.undone:
                labels |= dict.fromkeys(keys or [k for k in labels if labels[k] == old], new)
        return [labels.get(key) for key in self.keys]

    @rule()
    def reopen(self):
        table = self.table.loc[self.keys].reset_index(drop=True)
        table = table.reset_index() if self.is_numbered else table
        self.file = self.folder / f"data.{'parquet' if self.style == 'parquet' else 'csv'}"
        if self.style == "parquet":
            table.astype({"size": "float32"}).to_parquet(self.file, index=False)
        elif self.style == "csv":
            table.to_csv(self.file, index=False)
        else:
            marks = {"sep": ";", "decimal": ","} if self.style.startswith("%d") else {}
            table = table.assign(code=table["code"].astype(int), size=table["size"].round(9))
            table.to_csv(self.file, index=False, date_format=self.style, **marks)
        with warnings.catch_warnings(record=True, action="always") as notes:
            self.loop = sk.LabelingLoop.from_file(self.file, "kind", store=self.folder / "s")
        self.notes = " ".join(str(note.message) for note in notes)
        if self.in_file:
            self.read_label_file()

    @precondition(lambda self: self.loop.classes)
    @rule()
    def write_label_file(self):
        rows, y = self.loop.labels.order, self.loop.labels.y
        self.in_file = {self.keys[row]: y[row] for row in rows}
        table = self.table.loc[[*self.in_file]].assign(kind=y[rows])
        table.to_csv(self.folder / "labels.csv", index=False)

    def read_label_file(self):
        read = partial(workflow.Dataset, self.file, "kind", labels=self.folder / "labels.csv")
        if self.in_file.keys() <= set(self.keys):
            assert read().labels.y.tolist() == [self.in_file.get(key) for key in self.keys]
        else:
            with pytest.raises(InputError, match="does not have"):
                read()

    @rule(data=st.data(), label=CLASSES | st.none())
    def label(self, data, label):
        rows = data.draw(st.lists(st.integers(0, len(self.keys) - 1), min_size=1, max_size=6))
        change = self.loop.add_labels(rows, label)
        self.changes[change.number] = [self.keys[row] for row in rows], None, label

    @precondition(lambda self: self.loop.classes)
    @rule(data=st.data(), new=CLASSES | st.none())
    def rename_or_retire(self, data, new):
        old = data.draw(st.sampled_from(self.loop.classes))
        change = self.loop.rename_class(old, new) if new else self.loop.retire_class(old)
        self.changes[change.number] = [], old, new

    @precondition(lambda self: self.changes)
    @rule(data=st.data())
    def undo(self, data):
        number = [*self.changes][data.draw(st.integers(0, len(self.changes) - 1))]
        self.loop.undo(number)
        self.undone.add(number)

    @rule(order=st.permutations(range(N)), n=st.integers(4, N))
    def sort_and_filter(self, order, n):
        self.keys = order[:n]
        self.reopen()

    @rule(style=st.sampled_from(["csv", "parquet", "%d/%m/%Y", "%m/%d/%Y"]), numbered=st.booleans())
    def save_anew(self, style, numbered):
        self.style, self.is_numbered = style, numbered
        self.reopen()

    @invariant()
    def labels_are_as_expected(self):
        found, expected = self.loop.labels.y.tolist(), self.expected()
        # One row alone under a new number may be a removed row's twin, so it may be reported.
        misses = [label for label, right in zip(found, expected, strict=True) if label != right]
        assume(not (self.is_numbered and misses == [None] and "are not used" in self.notes))
        assert found == expected, self.notes


TestLabelsFollowTheirRows = LabelsFollowTheirRows.TestCase
# Each step writes and reads files, so shrinking a failure would take minutes.
TestLabelsFollowTheirRows.settings = settings(
    max_examples=20,
    stateful_step_count=20,
    deadline=None,
    derandomize=True,
    phases=[Phase.generate],
    database=None,
)
