import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from contracts import ClassifierContract
from contracts.samples import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_circles
from torch import nn

import semikernel as sk
from semikernel.neural import NeuralKernelClassifier, inputs
from semikernel.neural.prediction import evaluate, numpy_scores

BLOCKS = ["hybrid", "average", "maxout", "conv"]
DIGITS = load_digits()
IMAGES, LABELS = DIGITS.images[:600], DIGITS.target[:600]


def small(**parameters):
    quick = {"width": 16, "rank": 64, "epochs": 30, "learning_rate": 0.02, "weight_decay": 1}
    return NeuralKernelClassifier(**quick | parameters)


class TestNeuralKernelClassifier(ClassifierContract):
    digits_accuracy = 0.7

    def make(self):
        return small()


@pytest.mark.parametrize("block", BLOCKS)
def test_every_block_separates_circles_and_survives_a_file(block, tmp_path):
    X, y = make_circles(400, noise=0.05, factor=0.5, random_state=0)
    model = small(block=block, depth=3, pieces=3).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) == 1
    assert [b.pieces for b in model.network_.blocks] == [1 if block == "hybrid" else 3] * 3
    sk.save(model, tmp_path / "model.skm")
    loaded = sk.load(tmp_path / "model.skm")
    assert_array_equal(loaded.transform(X), model.transform(X))
    assert loaded.history_ == model.history_


def test_defaults_learn_raw_digits():
    model = NeuralKernelClassifier().fit(DIGITS.data[:600:2], LABELS[::2])
    assert model.score(DIGITS.data[1:600:2], LABELS[1::2]) > 0.93


def test_noisy_labels_get_a_heavier_decay_than_clean_ones():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 8))
    clean, noisy = X[:, 0] * X[:, 1] > 0, X[:, 0] + 2 * random.normal(size=400) > 0
    light, heavy = (NeuralKernelClassifier(width=16, rank=64).fit(X, y) for y in (clean, noisy))
    assert heavy.weight_decay_ > light.weight_decay_
    assert list(heavy.history_) == ["training"]  # the last run has all rows


def test_scores_are_linear_in_the_learned_features():
    X, y, _ = blobs()
    model = small().fit(X, y)
    scores = model.transform(X) @ model.weights_["output.weight"].T + model.weights_["output.bias"]
    assert_allclose(model.predict_proba(X), torch.tensor(scores).softmax(1))
    assert len(model.get_feature_names_out()) == 64


def test_early_stopping_keeps_the_best_epoch():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 10)), random.integers(2, size=300)
    model = small(early_stopping=True, epochs=100, patience=4).fit(X, y)
    training, validation = model.history_["training"], model.history_["validation"]
    assert len(training) == len(validation) == np.argmin(validation) + 5
    held = model._validation_rows(y)
    scores = model.network_(torch.tensor(model.scaler_.transform(X[held]))).detach()
    loss = nn.functional.cross_entropy(scores, torch.tensor(y[held]))
    assert loss == pytest.approx(min(validation), rel=3e-3)


def test_rows_are_held_out_only_when_labels_are_many():
    X, y, partial = blobs(10_000)
    assert list(small(epochs=1).fit(X, y).history_) == ["training", "validation"]
    assert list(small(epochs=1).fit(X, partial).history_) == ["training"]


def test_balanced_weights_find_a_rare_class():
    random = np.random.default_rng(0)
    y = np.arange(1000) < 50
    X = random.normal(size=(1000, 1)) + 1.5 * y[:, None]
    plain, balanced = (small(epochs=5, class_weight=w).fit(X, y) for w in (None, "balanced"))
    assert plain.predict(X[y]).mean() < 0.4 < 0.65 < balanced.predict(X[y]).mean()


def test_rows_that_do_not_fit_on_the_device_give_the_same_model(monkeypatch):
    X, y, _ = blobs(300)
    expected = small(epochs=3).fit(X, y).predict_proba(X)
    monkeypatch.setattr(inputs, "RESIDENT_ENTRIES", 0)
    assert_array_equal(small(epochs=3).fit(X, y).predict_proba(X), expected)


def test_seed_decides_alone_and_torch_is_left_alone(tmp_path):
    X, y, _ = blobs()

    def output(seed):
        front_end = nn.Dropout(0.2)
        return small(epochs=5, front_end=front_end, random_state=seed).fit(X, y).predict_proba(X)

    first = output(0)
    torch.manual_seed(123)
    state = torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        again, other, last = pool.map(output, [0, 1, 0])
    sk.save(small(epochs=1).fit(X, y), tmp_path / "model.skm")
    sk.load(tmp_path / "model.skm").predict(X)
    assert torch.equal(torch.get_rng_state(), state)
    assert_array_equal(again, first)
    assert_array_equal(last, first)
    assert not np.array_equal(other, first)


def test_training_in_another_thread_changes_no_answer():
    class Signal(nn.Module):
        def forward(self, x):
            if self.training:
                has_started.set()
            return x

    has_started, X = threading.Event(), DIGITS.data[:600]
    model = NeuralKernelClassifier(epochs=1, weight_decay=1, front_end=nn.Identity()).fit(X, LABELS)
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(small(epochs=10, front_end=Signal()).fit, X, LABELS)
        assert has_started.wait(60)
        assert_array_equal(model.predict_proba(X), model.label_distributions_)
        training.result()


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_numpy_gives_the_scores_of_the_network(block, form):
    X = DIGITS.data - 8 * (np.arange(64) % 2)
    X[::100, 20:22], X[7, 30] = -999, 1e6
    model = small(block=block, pieces=3, epochs=2).fit(form(X[:600]), LABELS)
    network, scaler = model.network_, model.scaler_
    assert scaler.scale_.fences
    expected = evaluate(network, scaler, X)
    assert_allclose(numpy_scores(network, scaler, form(X), np.float32), expected, atol=1e-4)
    assert_allclose(model.predict_proba(form(X))[:99], model.predict_proba(X[:99]), atol=1e-12)


@pytest.mark.parametrize("precision", ["none", "ieee"])
def test_the_users_precision_stands(precision):
    class Witness(nn.Module):
        def forward(self, x):
            if self.training:
                seen.add((torch.backends.mkldnn.matmul.fp32_precision, *others()))
            return x

    def others():
        cudnn = torch.backends.cudnn
        return cudnn.conv.fp32_precision, cudnn.benchmark, torch.backends.mkldnn.enabled

    seen, (X, y, _) = set(), blobs()
    with torch.backends.flags(fp32_precision=precision), pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.backends.cudnn, "benchmark", True)
        patch.setattr(torch.backends.mkldnn, "enabled", False)
        small(epochs=1, front_end=Witness()).fit(X, y)
        assert seen == {("bf16" if precision == "none" else precision, *others())}
        assert torch.backends.mkldnn.matmul.fp32_precision == precision


def test_a_model_is_not_tied_to_its_device(tmp_path, monkeypatch):
    X, y, _ = blobs()
    model = small(epochs=1, device=torch.device("cpu")).fit(X, y)
    sk.save(model, tmp_path / "model.skm")
    assert_array_equal(sk.load(tmp_path / "model.skm").predict_proba(X), model.predict_proba(X))
    monkeypatch.setattr("semikernel.neural.base.find_device", torch.device)
    assert next(model.set_params(device="meta").network_.parameters()).is_meta
    assert b"torch" not in pickle.dumps(model)
    assert_array_equal(model.set_params(device="cpu").predict_proba(X), model.label_distributions_)


@pytest.mark.parametrize("method", ["fit", "predict", "predict_proba", "transform"])
def test_a_full_device_is_explained(method, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("Tried to allocate 2 GiB")

    X, y, _ = blobs()
    model = small(epochs=1).fit(X, y)
    monkeypatch.setattr(nn.Linear, "forward", full)
    with pytest.raises(ValueError, match="ran out of memory"):
        getattr(model, method)(*((X, y) if method == "fit" else (X,)))


@pytest.mark.parametrize("images", [IMAGES, np.stack([IMAGES, 16 - IMAGES, 0 * IMAGES], axis=-1)])
def test_images(images, tmp_path):
    partial = np.where(np.arange(600) % 2, -1, LABELS)
    model = small(epochs=10, learning_rate=0.005).fit(images.astype(np.uint8), partial)
    assert np.mean(model.transduction_[1::2] == LABELS[1::2]) > 0.9
    sk.save(model, tmp_path / "model.skm")
    loaded = sk.load(tmp_path / "model.skm")
    assert_array_equal(loaded.predict_proba(images), model.label_distributions_)
    with pytest.raises(ValueError, match="Resize"):
        model.predict(images[:, :, :7])
    with pytest.raises(ValueError, match="fitted on images"):
        model.predict(IMAGES[:, 0])


def test_own_front_end_is_copied_and_its_frozen_part_stays(tmp_path):
    torch.manual_seed(0)
    front_end = nn.Sequential(nn.Conv2d(1, 8, 3).requires_grad_(False), nn.Conv2d(8, 4, 3))
    frozen, trained = (layer.weight.detach().clone() for layer in front_end)
    model = small(front_end=front_end, epochs=15).fit(IMAGES[::2], LABELS[::2])
    assert model.score(IMAGES[1::2], LABELS[1::2]) > 0.85
    copy = model.network_.front_end[0]
    assert torch.equal(front_end[1].weight, trained)
    assert torch.equal(copy[0].weight, frozen)
    assert not torch.equal(copy[1].weight, trained)
    with pytest.raises(TypeError, match="Cannot save"):
        sk.save(model, tmp_path / "model.skm")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"block": "dense"}, "'hybrid', 'average', 'maxout', 'conv'"),
        ({"depth": 0}, "depth"),
        ({"epochs": 0}, "epochs"),
        ({"channels": ()}, "channels"),
        ({"augment": True}, "augment"),
        ({"device": "gpu"}, '"cuda"'),
        ({"device": "cuda:99"}, 'device="cpu"'),
        ({"learning_rate": 1e38, "weight_decay": 0}, "Lower `learning_rate=`"),
        ({"early_stopping": True}, "early_stopping=False"),
    ],
)
def test_bad_settings_are_named(parameters, message):
    X, _, partial = blobs()
    with pytest.raises(ValueError, match=message):
        small(**parameters).fit(X, partial)


def test_channels_first_images_are_refused():
    with pytest.raises(ValueError, match="moveaxis"):
        small().fit(IMAGES[:, None], LABELS)


def test_model_from_an_absent_gpu_predicts_on_the_cpu(tmp_path):
    X, y, _ = blobs()
    sk.save(small().fit(X, y).set_params(device="cuda:99"), tmp_path / "model.skm")
    assert_array_equal(sk.load(tmp_path / "model.skm").predict(X), y)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("X", [IMAGES.repeat(2, 1).repeat(2, 2), DIGITS.data[:600]])
def test_cuda_repeats_and_agrees_with_the_cpu(X, tmp_path):
    state = torch.cuda.get_rng_state()
    first, second = (small(device="cuda", early_stopping=True).fit(X, LABELS) for _ in range(2))
    assert torch.equal(torch.cuda.get_rng_state(), state)
    assert next(first.network_.parameters()).is_cuda
    assert first.score(X, LABELS) > 0.95
    assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    sk.save(first, tmp_path / "model.skm")
    on_cpu = sk.load(tmp_path / "model.skm").set_params(device="cpu")
    assert_allclose(on_cpu.predict_proba(X), first.predict_proba(X), atol=0.01)


def test_without_torch_the_names_give_the_install_command():
    script = """
import sys, semikernel as sk
sk.SemiKernelClassifier, sk.RSPKCCA, sk.load
assert "torch" not in sys.modules
sys.modules["torch"] = None
from semikernel.neural import NeuralKernelClassifier
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[neural]"' in result.stderr.splitlines()[-1]


def test_many_rows_are_predicted_as_their_probabilities_say():
    X, y, _ = blobs(n_classes=2)
    model = small().fit(X, y)
    ends = X[[y.argmin(), y.argmax()]]
    for _ in range(3):  # each round closes in on the boundary, soon beyond float32
        line = np.linspace(*ends, 1001)
        expected = model.predict_proba(line).argmax(axis=1)
        assert_array_equal(model.predict(line), expected)
        ends = line[expected.argmax() - 1 :][:2]
