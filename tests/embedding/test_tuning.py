from contextvars import ContextVar
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from rich.progress import Progress
from sklearn.linear_model import Ridge
from tiny_models import pet_texts, save_encoder

import semikernel as sk
from semikernel.auto import RowIndex
from semikernel.core import progress
from semikernel.embedding import TextEmbedder, cache, networks, trainer, tuning
from semikernel.embedding.settings import read_settings
from semikernel.encoding import TableModel

TEXTS, PETS = pet_texts(80)
Y = np.where(np.arange(80) < 16, PETS, None)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    for module in (networks, trainer):
        monkeypatch.setattr(module, "has_fast_bfloat16", lambda _: False)


def test_the_real_encoder_learns_what_is_not_the_topic(monkeypatch):
    monkeypatch.setattr(tuning, "N_FOLDS", 2)
    things = ["the bridge", "this opera", "the vaccine", "our castle", "the telescope", "that law"]
    things += ["the railway", "this cheese", "the treaty", "that painting"]
    forms = {"who": "Who made {}?", "when": "When was {} made?"}
    texts = [form.format(thing) for thing in things for form in forms.values()]
    y = np.tile([*forms], len(things))

    def nearest_is_of_the_class(embedder):
        vectors = embedder.transform(texts[12:])
        return np.mean(y[12:][(vectors @ vectors.T).argsort()[:, -2]] == y[12:])

    assert nearest_is_of_the_class(TextEmbedder().fit(texts)) < 0.3
    assert nearest_is_of_the_class(TextEmbedder(tune=True).fit(texts[:12], y[:12])) == 1


def test_a_held_out_score_does_not_depend_on_its_label(model, monkeypatch):
    monkeypatch.setattr(tuning, "_folds", lambda texts, *_: np.arange(len(texts)) // 2 % 4)
    changed = Y.copy()
    changed[[0, 1]] = Y[[1, 0]]
    first, second = (TextEmbedder(model, tune=True).fit(TEXTS, y) for y in (Y, changed))
    assert_array_equal(first.held_out_scores_[:2], second.held_out_scores_[:2])
    assert not np.allclose(first.held_out_scores_[2:8], second.held_out_scores_[2:8])


def test_folds_spread_each_class_and_keep_the_copies_of_a_text_together():
    codes = np.arange(16) % 2
    folds = tuning._folds(np.tile(TEXTS[:16], 3), np.tile(codes, 3), np.random.default_rng(0))
    assert_array_equal(folds, np.tile(folds[:16], 3))
    assert np.bincount(2 * folds[:16] + codes).tolist() == [2] * 8


def test_unlabeled_texts_take_part_and_the_seed_decides(model):
    def digest(n, seed=0):
        embedder = TextEmbedder(model, tune=True, random_state=seed)
        return embedder.fit(TEXTS[:n], Y[:n]).tuned_digest_

    assert len({digest(80), digest(80), digest(80, seed=1), digest(40)}) == 3


def test_the_file_has_the_weights_and_the_cache_keeps_tunings_apart(model, tmp_path, monkeypatch):
    plain = TextEmbedder(model).fit_transform(TEXTS)
    embedder = TextEmbedder(model, tune=True)
    tuned = embedder.fit_transform(TEXTS, Y)
    sk.save(embedder, tmp_path / "tuned.skm")
    assert np.mean(embedder.classes_[embedder.class_scores(TEXTS).argmax(axis=1)] == PETS) > 0.9
    other = embedder.fit_transform(TEXTS, np.roll(Y, 1))
    assert not any(np.allclose(a, b, atol=0.01) for a, b in combinations([plain, tuned, other], 2))
    assert_array_equal(embedder.set_params(tune=False).fit_transform(TEXTS), plain)
    monkeypatch.setenv("SEMIKERNEL_CACHE", str(tmp_path / "elsewhere"))
    assert_allclose(sk.load(tmp_path / "tuned.skm").transform(TEXTS), tuned, atol=1e-5)


def test_only_the_latest_tunings_stay_in_the_cache(model, monkeypatch):
    monkeypatch.setattr(cache, "N_TUNINGS_KEPT", 1)
    folder = cache.VectorCache(TextEmbedder(model).fit(TEXTS)._cache_name).path.parent
    for seed in range(3):
        TextEmbedder(model, tune=True, random_state=seed).fit(TEXTS[:8], Y[:8])
    assert sorted(file.name.startswith("tuned") for file in folder.iterdir()) == [False, True, True]


@pytest.mark.parametrize("model_type", [*trainer.SEPARABLE, "llama"])
def test_the_trainer_runs_the_whole_model_and_changes_its_upper_half(tmp_path, model_type):
    folder = Path(save_encoder(tmp_path / "model", model_type))
    network = networks.TextNetwork(folder, torch.device("cpu"), read_settings(folder), True)
    before = {name: value.clone() for name, value in network.model.state_dict().items()}
    trained = trainer.Trainer(network)
    trained.train([(TEXTS[:8], np.arange(8) % 2)] * 3)
    assert_allclose(trained.vectors(TEXTS), network(TEXTS.tolist()), atol=1e-5)
    after = network.model.state_dict()
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed
    assert all(".1." in name for name in changed)


def test_the_loss_and_the_head_follow_their_formulas():
    random = np.random.default_rng(0)
    vectors, codes = random.normal(size=(7, 4)), np.array([0, 0, 0, 1, 1, 2, 2])
    gaps = {True: [], False: []}
    for i, j in combinations(range(7), 2):
        gaps[codes[i] == codes[j]].append((vectors[i] @ vectors[j] - (codes[i] == codes[j])) ** 2)
    loss = trainer.pair_loss(torch.tensor(vectors), torch.tensor(codes))
    assert loss.item() == pytest.approx(np.mean(gaps[True]) + np.mean(gaps[False]))
    targets = np.eye(3)[codes]
    expected = Ridge(tuning.RIDGE).fit(vectors, targets).predict(vectors) - targets.mean(axis=0)
    assert_allclose(tuning.class_scores(vectors, tuning.fit_head(vectors, codes, 3)), expected)


def test_the_classifier_judges_by_labels_that_no_tuning_saw(model, monkeypatch):
    monkeypatch.setattr(tuning, "N_FOLDS", 2)
    classifier = sk.SemiKernelClassifier(columns={"note": TextEmbedder(model, tune=True)})
    index = RowIndex(pd.DataFrame({"note": TEXTS}), classifier.columns)
    changed, folds = Y.copy(), np.where(np.arange(16) < 2, 0, -1)
    changed[[0, 1]] = Y[[1, 0]]
    first, second = (classifier.cross_fit(index, y, folds)[:2] for y in (Y, changed))
    assert_array_equal(first, second)
    assert first.argmax(axis=1).tolist() == [0, 1]
    with pytest.raises(ValueError, match="Only SemiKernelClassifier tunes"):
        TableModel(Ridge(), classifier.columns).fit(index.X, np.arange(80))


def test_progress_is_shown_and_a_full_device_is_explained(model, monkeypatch):
    def full(*_):
        shown.extend(task.description for task in display.tasks)
        raise torch.OutOfMemoryError("Tried to allocate 2 GiB")

    shown, display = [], Progress(disable=True)
    monkeypatch.setattr(progress, "_display", ContextVar("display", default=display))
    monkeypatch.setattr(torch.Tensor, "backward", full)
    with pytest.raises(ValueError, match="ran out of memory"):
        TextEmbedder(model, tune=True).fit(TEXTS, Y)
    assert shown == ["Tuning on 16 labeled texts", "Training the encoder"]


def test_lone_labels_and_empty_texts(model):
    embedder = TextEmbedder(model, tune=True).fit(["a cat", None, "a dog", "naps"], [0, 0, 1, -1])
    assert_array_equal(embedder.held_out_scores_, np.zeros((3, 2)))
    assert embedder.class_scores(["a cat", "a dog"]).argmax(axis=1).tolist() == [0, 1]
    assert not embedder.class_scores([""]).any()


@pytest.mark.parametrize(("y", "message"), [(None, "needs labels"), (["cat"] * 80, "two classes")])
def test_tuning_needs_labels(model, y, message):
    with pytest.raises(ValueError, match=message):
        TextEmbedder(model, tune=True).fit(TEXTS, y)
