"""Texts, images and own vectors on the command line, with the real default models."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors import safe_open
from sklearn.datasets import load_sample_images, make_blobs
from tiny_models import pet_texts, save_encoder

import semikernel as sk
from semikernel import workflow

PETS = [
    "My cat purrs at night",
    "The dog wants a walk",
    "Our puppy chewed a shoe",
    "Kittens love wool",
]
MONEY = [
    "Shares fell this week",
    "The bank raised its rates",
    "Bond yields are up",
    "Invest in funds",
]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def use_cache(cache, monkeypatch):
    monkeypatch.setenv("SEMIKERNEL_CACHE", str(cache))


@pytest.fixture
def photos(tmp_path):
    """Five crops of each of two photos, of which two lie in a subfolder; and some clutter."""
    folder = tmp_path / "photos"
    for name, pixels in zip(["temple", "flower"], load_sample_images().images, strict=True):
        (folder / name).mkdir(parents=True)
        for number in range(5):
            crop = pixels[15 * number :, 60 + 20 * number :][:340, :400]
            Image.fromarray(crop).save(
                folder / (name if number < 2 else "") / f"{name}{number}.JPG"
            )
    for clutter in ("temple/broken.png", "notes.txt", "._temple2.JPG"):
        (folder / clutter).write_text("no image")
    return folder


def read(path):
    return pd.read_csv(path).set_index("path")


def test_a_folder_is_labeled_reported_and_predicted(run, photos):
    result = run("label photos --embed -o out.csv --model m.skm --report report.html")
    assert result.status == 0, result.err
    assert result.err.count("photos/temple/broken.png") == 1
    labeled = read("out.csv")
    assert list(labeled) == ["label", "label_predicted", "label_confidence"]
    assert labeled.loc["photos/temple/broken.png"].tolist() == ["temple", "temple", 1]
    labeled = labeled.drop("photos/temple/broken.png")
    assert labeled["label"].count() == 4
    assert labeled["label_predicted"].tolist() == [Path(path).stem[:-1] for path in labeled.index]
    assert Path("report.html").read_text().count('<img src="data:image/jpeg;base64,') == 6

    Path("new").mkdir()
    for source, name in [
        ("flower3.JPG", "a.jpg"),
        ("temple4.JPG", "b.jpg"),
        ("notes.txt", "c.jpg"),
    ]:
        shutil.copy(photos / source, f"new/{name}")
    assert run("predict m.skm new -o new.csv").status == 0
    assert read("new.csv")["label_predicted"].fillna("").tolist() == ["flower", "temple", ""]


def test_the_second_run_needs_neither_torch_nor_the_network(run, photos, monkeypatch):
    run("label photos --embed -o first.csv")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    blocked = (
        "import sys; sys.modules['transformers'] = None; from semikernel.cli import main; main()"
    )
    command = [sys.executable, "-c", blocked, "label", "photos", "--embed", "-o"]
    subprocess.run([*command, "second.csv"], check=True, capture_output=True)
    pd.testing.assert_frame_equal(read("second.csv"), read("first.csv"), atol=1e-3)

    Image.new("RGB", (9, 9)).save(photos / "new.png")
    failed = subprocess.run([*command, "third.csv"], capture_output=True, text=True)
    assert failed.stderr.splitlines()[-1].endswith('pip install ".[embed]"')


def test_a_batch_finds_its_images_after_the_folder_has_changed(run, photos):
    assert run("suggest photos --embed -n 20 -o batch.csv").status == 0
    batch = pd.read_csv("batch.csv")
    assert len(batch) == 6
    batch.assign(label=[Path(path).stem[:-1] for path in batch["path"]]).to_csv(
        "batch.csv", index=False
    )
    shutil.copy(photos / "flower2.JPG", photos / "a_new_first_row.jpg")
    summary = run("label photos --embed --labels batch.csv -o out.csv --json").json
    assert summary["labels"] == {"flower": 5, "temple": 6}  # the broken file keeps its label


def test_a_stored_label_on_an_unreadable_photo_is_kept(run, photos):
    loop = sk.LabelingLoop.from_file("photos", embed=True, store="s.labels")
    loop.add_labels(loop.data.is_unreadable, "damaged")
    summary = run("label photos --embed --labels s.labels -o out.csv --json").json
    workflow.export(loop, "exported.csv", estimate=False)
    for name in ("out.csv", "exported.csv"):
        row = read(name).loc["photos/temple/broken.png"]
        assert row[["label", "label_predicted"]].tolist() == ["damaged", "damaged"]
    assert summary["labels"]["damaged"] == 1
    assert "damaged" not in loop.model.classes_


def test_a_store_finds_its_images_however_the_folder_is_named(run, photos):
    loop = sk.LabelingLoop.from_file("photos", embed=True, store="s.labels")
    loop.add_labels(rows := loop.suggest(2, audit=True), "other")
    again = sk.LabelingLoop.from_file(Path("photos").resolve(), embed=True, store="s.labels")
    assert again.labels.y[rows].tolist() == ["other", "other"]


def test_image_paths_start_at_the_table_and_are_never_read_as_text(run, photos):
    names = [f"{kind}{number}.JPG" for kind in ("flower", "temple") for number in (2, 3, 4)]
    table = pd.DataFrame({"photo": names, "kind": ["f", None, None, "t", None, None]})
    table.to_csv(photos / "list.csv", index=False)
    assert run("label photos/list.csv -t kind --embed -o out.csv").status == 0
    assert "".join(pd.read_csv("out.csv")["kind_predicted"]) == "fffttt"
    assert "pass --embed" in run("label photos/list.csv -t kind -o out.csv").err


def test_texts_are_labeled_by_meaning(run):
    labels = ["pets", "pets", None, None, "money", "money", None, None]
    pd.DataFrame({"text": PETS + MONEY, "topic": labels}).to_csv("texts.csv", index=False)
    summary = run("label texts.csv -t topic --embed -o out.csv --model m.skm --json").json
    assert summary["columns"] == {"text": "embedding"}
    assert pd.read_csv("out.csv")["topic_predicted"].tolist() == ["pets"] * 4 + ["money"] * 4
    Path("new.csv").write_text("id,text\n1,A kitten and a puppy play\n2,Interest on bank loans\n")
    assert run("predict m.skm new.csv -o out.csv").status == 0
    assert pd.read_csv("out.csv")["topic_predicted"].tolist() == ["pets", "money"]


@pytest.fixture
def vectors(tmp_path):
    X, y = make_blobs(90, 16, random_state=0)
    X *= np.random.default_rng(0).uniform(0.01, 100, (90, 1))  # only directions tell the classes
    table = pd.DataFrame({"id": pd.Series(range(90)), "y": pd.Series(y, dtype="Int64")[:15]})
    table.to_csv(tmp_path / "rows.csv", index=False)
    table.assign(vector=list(X)).to_parquet(tmp_path / "rows.parquet")
    np.save(tmp_path / "vectors.npy", X)
    return y


@pytest.mark.parametrize("rows", ["rows.csv --features vectors.npy", "rows.parquet"])
def test_own_vectors_go_through_the_whole_loop(run, vectors, rows):
    assert len(run(f"suggest {rows} -t y -n 3 -o batch.csv --json").json["suggested"]) == 3
    options = "--labels batch.csv --model m.skm --report report.html"
    for command in (f"label {rows} -t y {options}", f"predict m.skm {rows}"):
        result = run(f"{command} -o out.csv")
        assert result.status == 0, result.err
        np.testing.assert_array_equal(pd.read_csv("out.csv")["y_predicted"], vectors)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((89, 2)), "89 rows, but the table has 90"),
        (np.ones((91, 2)), "91 rows, but the table has 90"),
        (np.ones(90), "should be a matrix"),
        (np.array([{}] * 90), "not a .npy file of numbers"),
    ],
)
def test_vectors_that_do_not_fit_are_refused(run, vectors, matrix, message):
    run("label rows.csv -t y --features vectors.npy -o out.csv --model m.skm --no-estimate")
    np.save("bad.npy", matrix[:, :1].repeat(16, axis=1) if matrix.ndim == 2 else matrix)
    for command in ("label rows.csv -t y", "predict m.skm rows.csv"):
        assert message in run(f"{command} --features bad.npy -o bad.csv").error
    assert not Path("bad.csv").exists()


def test_missing_flags_are_named(run, photos, vectors):
    assert "pass --embed" in run("label photos").error
    assert "Pass that too" in run("label rows.csv -t y --text-model mine").error
    assert "no column of texts or image paths" in run("label rows.parquet -t y --embed").error
    run("label rows.csv -t y --features vectors.npy --model m.skm --no-estimate")
    assert "fitted with --features" in run("predict m.skm rows.csv -o out.csv").error


@pytest.fixture
def pets(run, capsys):
    texts, pets = pet_texts(120)
    table = pd.DataFrame({"note": texts, "kind": np.where(np.arange(120) < 16, pets, None)})
    table.to_csv("pets.csv", index=False)
    save_encoder("tiny")
    capsys.readouterr()  # its progress bar
    return pets


def test_a_tuned_model_is_saved_whole(run, pets, monkeypatch):
    # The n-grams alone tell these classes, and would leave the tuned encoder little say.
    monkeypatch.setattr("semikernel.auto.members.standard.TUNED_ODDS", 30)
    options = "-t kind --column note=text --embed --text-model tiny --device cpu --no-estimate"
    assert run(f"label pets.csv {options} --tune -o a.csv --model m.skm").status == 0
    assert sk.load("m.skm").kernel_weights_["tuned encoder of column note"] > 0.1
    with safe_open("m.skm", "numpy") as file:
        assert "F16" in {file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118
    monkeypatch.setenv("SEMIKERNEL_CACHE", "another_cache")
    assert run("predict m.skm pets.csv -o b.csv --device cpu").status == 0
    fitted, predicted = (pd.read_csv(name)[16:] for name in ("a.csv", "b.csv"))
    assert (predicted["kind_predicted"] == pets[16:]).mean() > 0.9
    np.testing.assert_allclose(predicted["kind_confidence"], fitted["kind_confidence"], atol=0.03)
    assert 'no device "cuda:99"' in run("predict m.skm pets.csv -o c.csv --device cuda:99").error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--tune", "--tune needs --embed"),
        ("--text-prompt query", "--text-prompt needs --embed"),
        ("--embed --tune --method mssksc", "--tune needs --method auto"),
        ("--embed --tune --column note=category", "--tune found no column of texts"),
        ("--embed --text-model tiny --column note=text --device cuda:99", "Use --device cpu"),
        ("--method mssksc --device cuda:99", "Use --device cpu"),
        ("--method neural --device gpu", '--device takes "cpu", "cuda"'),
    ],
)
def test_settings_that_cannot_work_are_refused(run, pets, options, message):
    assert message in run(f"label pets.csv -t kind {options}").error


def test_the_prompt_and_the_device_reach_the_model(run, pets):
    options = "--column note=text --embed --text-model tiny --text-prompt query: --device cpu"
    run(f"label pets.csv -t kind {options} --method neural --no-estimate --model m.skm")
    embedder = sk.load("m.skm").encoder_.encoders_[-1].embedder_
    assert (embedder.prompt, embedder.device) == ("query:", "cpu")


def test_a_model_from_a_gpu_moves_to_the_processor(run, pets):
    run("label pets.csv -t kind --column note=text --method mssksc --no-estimate --model m.skm")
    model = sk.load("m.skm")
    model.estimator_.set_params(device="cuda:99")
    sk.save(model, "m.skm")
    assert "Use --device cpu" in run("predict m.skm pets.csv -o b.csv").error
    assert run("predict m.skm pets.csv -o b.csv --device cpu").status == 0
    with pytest.warns(UserWarning, match='`device="cuda"` is not used'):
        workflow.Dataset("pets.csv", "kind", device="cuda")
