from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from contracts.samples import blobs
from PIL import Image
from sklearn.datasets import load_sample_images

from semikernel import workflow

NAMES = np.array(["ash", "birch", "cedar"])


@pytest.fixture
def tables(tmp_path):
    """A labeled lab table, and a shuffled field table of other columns that shares 60 samples."""
    X, y, _ = blobs(180, spread=1.2)
    ids = [f"s{row}" for row in range(180)]
    lab = pd.DataFrame(X, columns=list("abcd")).assign(sample=ids, tree=NAMES[y])[:120]
    field = pd.DataFrame({"sample": ids, "u": X[:, 0] - X[:, 1], "v": 1e3 * np.log(X[:, 2])})
    field = field.assign(truth=NAMES[y])[60:].sample(frac=1, random_state=0)
    truth = field.pop("truth").to_numpy()
    lab.to_csv(tmp_path / "lab.csv", index=False)
    field.to_csv(tmp_path / "field.csv", index=False)
    return lab, field, truth


def accuracy(path, truth):
    return np.mean(pd.read_csv(path).tree_predicted == truth)


@pytest.mark.parametrize("method", ["rspkcca", "neural"])
def test_keys_carry_labels_and_the_model_predicts(run, tables, method):
    result = run(f"adapt lab.csv field.csv -t tree --key sample --model m --method {method} --json")
    assert result.json["pairs"] == 60
    assert result.json["source_keys"] == {"unmatched": 60, "repeated": 0}
    assert "60 key(s) of field.csv have no partner" in result.err
    labeled = pd.read_csv("field_labeled.csv")
    assert list(labeled) == ["sample", "u", "v", "tree_predicted", "tree_confidence"]
    assert accuracy("field_labeled.csv", tables[2]) > 0.95
    assert run("predict m field.csv -o again.csv").status == 0
    assert pd.read_csv("again.csv").tree_predicted.equals(labeled.tree_predicted)


def test_equal_columns_need_no_link_in_any_order_or_format(run, tables):
    lab = tables[0]
    moved = (2 * lab[list("dbca")] + 30).rename(columns={"a": "A"})
    moved.assign(depth=np.arange(120) / 7).to_parquet("moved.parquet")
    result = run("adapt lab.csv moved.parquet -t tree -o out.csv --json")
    assert result.json["shared_columns"]
    assert "left out: depth" in result.err
    assert accuracy("out.csv", lab.tree) > 0.95


def test_a_few_labels_link_tables_and_odd_classes_are_reported(run, tables):
    _, field, truth = tables
    given = np.where(np.arange(120) < 15, np.char.upper(truth.astype(str)), "")
    given[given == "CEDAR"] = "PINE"
    field.assign(tree=given).to_csv("field.csv", index=False)
    result = run("adapt lab.csv field.csv -t tree -o out.csv")
    assert "Only lab.csv has labels of the classes: cedar" in result.err
    assert "Only field.csv has labels of the classes: PINE" in result.err
    assert accuracy("out.csv", np.where(truth == "cedar", "PINE", truth)) > 0.9


def test_repeated_keys_pair_every_row_and_empty_keys_none(run, tables):
    lab, field, _ = tables
    lab.assign(sample=[*range(118), "", ""]).to_csv("lab.csv", index=False)
    field = field.sort_index().assign(sample=[60.0, 61, 62, 60, *[None] * 116], tree=None)
    field.iloc[0, -1] = "birch"
    field.to_csv("field.csv", index=False)
    result = run("adapt lab.csv field.csv -t tree --key sample --json")
    assert result.json["pairs"] == 4
    assert "1 key(s) repeat in field.csv; each row is paired: 60" in result.err
    assert "different labels to the keys: 60" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lab.csv field.csv -t tree --ignore sample", "Nothing links the tables"),
        ("lab.csv field.csv -t tree --key a", "In field.csv"),
        ("field.csv lab.csv -t tree", "In field.csv"),
        ("lab.csv other.csv -t tree --key sample", "No value of 'sample' is in both"),
        ("lab.csv lab.csv -t tree --key tree", "repeat so often"),
        ("lab.csv field.csv -t tree --key sample -o lab.csv", "is an input"),
    ],
)
def test_bad_requests(run, tables, tmp_path, arguments, message):
    tables[1].assign(sample=range(120)).to_csv("other.csv", index=False)
    assert message in run(f"adapt {arguments}").error
    assert not list(tmp_path.glob("*_labeled*"))


@pytest.mark.parametrize("name", ["id", "n"])
def test_row_counters_of_both_tables_are_no_feature(run, tables, name):
    lab = tables[0].drop(columns="sample").assign(**{name: range(120)})
    lab.to_csv("lab.csv", index=False)
    lab.drop(columns="tree").to_csv("field.csv", index=False)
    assert list(run("adapt lab.csv field.csv -t tree --json").json["columns"]) == [*"abcd"]


def test_python_gets_the_result(tables, tmp_path):
    result = workflow.adapt(tmp_path / "lab.csv", tmp_path / "field.csv", "tree", key="sample")
    assert result.written == [tmp_path / "field_labeled.csv"]
    assert np.mean(result.model.predict(tables[1]) == tables[2]) > 0.95


def test_embedded_texts_carry_labels_to_other_words(run, monkeypatch):
    monkeypatch.setenv("SEMIKERNEL_CACHE", "cache")
    words = ["dog cat horse cow sheep goat", "car bus truck van tram train"]
    others = ["puppy kitten pony calf lamb rabbit", "taxi jeep coach tractor limousine subway"]
    for name, both in ("old.csv", words), ("new.csv", others):
        texts = [f"we saw a {word} on the way home" for word in " ".join(both).split()]
        kinds = np.repeat(["animal", "vehicle"], 6)
        pd.DataFrame({"note": texts, "kind": kinds if both is words else None}).to_csv(
            name, index=False
        )
    assert run("adapt old.csv new.csv -t kind --column note=text --embed --model m").status == 0
    assert run("predict m new.csv -o again.csv").status == 0
    for path in "new_labeled.csv", "again.csv":
        assert np.sum(pd.read_csv(path).kind_predicted == kinds) >= 11


def test_each_table_names_images_in_its_own_folder(run, monkeypatch):
    monkeypatch.setenv("SEMIKERNEL_CACHE", "cache")
    photos = dict(zip(["temple", "flower"], load_sample_images().images, strict=True))
    for folder, kinds in ("old", [*photos] * 2), ("new", [*photos][::-1] * 2):
        Path(folder).mkdir()
        for n, kind in enumerate(kinds):
            Image.fromarray(photos[kind][20 * n + 9 * (folder == "new") :]).save(
                f"{folder}/{n}.jpg"
            )
        rows = pd.DataFrame({"photo": [f"{n}.jpg" for n in range(5)], "kind": [*kinds, "temple"]})
        rows[list(rows)[: 1 + (folder == "old")]].to_csv(f"{folder}/rows.csv", index=False)
    assert run("adapt old/rows.csv new/rows.csv -t kind --embed -o out.csv").status == 0
    assert pd.read_csv("out.csv").kind_predicted.fillna("").tolist() == [*kinds, ""]
