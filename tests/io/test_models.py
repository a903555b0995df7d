import hashlib
import json
import pickle
import sys

import numpy as np
import pytest
import safetensors.numpy
import scipy.sparse as sp
from numpy.testing import assert_equal
from sklearn.svm import SVC

import semikernel as sk
from semikernel.io.model_tree import flatten, rebuild
from semikernel.kernels import Custom, Laplacian, Neighborhood

X, Y = np.array([[0.0, 1], [1, 0], [1, 1]]), [0, 1, 1]


@pytest.fixture
def path(tmp_path):
    sk.save(sk.KernelCentroid().fit(X, Y), tmp_path / "model.skm")
    return tmp_path / "model.skm"


def write_as_documented(path, tree, arrays, version="1"):
    text = json.dumps(tree)
    lines = (f"{k} {v.dtype} {v.shape}".encode() + v.tobytes() for k, v in sorted(arrays.items()))
    digest = hashlib.sha256(text.encode() + b"".join(lines)).hexdigest()
    metadata = {"semikernel_format": version, "model": text, "sha256": digest}
    safetensors.numpy.save_file(arrays, path, metadata)


def stored(name, parameters=None, fitted=None):
    return {"type": "object", "class": name, "parameters": parameters or {}, "fitted": fitted or {}}


def test_a_file_written_from_the_manual_opens(path):
    tree = stored("kernels.Precomputed", {"K": {"type": "array", "name": "0"}})
    write_as_documented(path, tree, {"0": np.array([[2.0, 1], [1, 3]])})
    assert sk.load(path)([[1]], [[0], [1]]).tolist() == [[1, 3]]


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, 0.1, "é\n\ud800"],
        (np.nan, np.inf, -np.inf),
        {1: "a", "1": {"type": "array"}, (2, 3): []},
        np.arange(6, dtype=np.float32).reshape(2, 3).T,
        np.empty((0, 3), bool),
        np.array(["a", "bc"]),
        np.array([1, "a", None], dtype=object),
    ],
)
def test_values_survive(path, value):
    sk.save(sk.KernelKNN(unlabeled=value), path)
    loaded = sk.load(path).unlabeled
    assert_equal(loaded, value)
    assert type(loaded) is type(value)
    assert getattr(loaded, "dtype", None) == getattr(value, "dtype", None)


def test_sparse_matrices_and_random_states_survive():
    matrix, random = rebuild(*flatten([sp.csc_array(X), np.random.RandomState(3)]))
    assert_equal(matrix.toarray(), X)
    assert random.rand() == np.random.RandomState(3).rand()


def test_rows_from_a_parts_earlier_fit_are_left_out(path):
    secret = np.float64(1234.5)
    kernel = Neighborhood(Laplacian(), n_neighbors=2).fit(X + secret)
    sk.save(kernel, path)
    assert secret.tobytes() in path.read_bytes()
    sk.save(sk.KernelCentroid(kernel).fit(X, Y), path)
    assert secret.tobytes() not in path.read_bytes()


def test_a_file_cut_short_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 7), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"model\.skm is damaged"):
            sk.load(path)


def test_a_changed_bit_anywhere_is_refused(path):
    whole = path.read_bytes()
    for position in range(len(whole)):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"is damaged|has model format"):
            sk.load(path)


@pytest.mark.parametrize(
    "content",
    [b"a,b\n1,2\n" * 9, pickle.dumps(SVC()), safetensors.numpy.save({"weights": X})],
    ids=["csv", "pickle", "safetensors"],
)
def test_a_foreign_file_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a semikernel model file"):
        sk.load(path)


def test_a_missing_file_is_named(tmp_path):
    for path in (tmp_path / "absent.skm", tmp_path):
        with pytest.raises(FileNotFoundError, match="There is no model file"):
            sk.load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    write_as_documented(path, stored("kernels.RBF"), {}, version="4")
    with pytest.raises(ValueError, match=r"format 4.*Upgrade"):
        sk.load(path)


@pytest.mark.parametrize(
    "tree",
    [
        stored("kernels.Future"),
        stored("kernels.RBF", parameters={"future": 1}),
        stored("kernels.RBF", fitted={"fit": 1}),
        stored("tabnanny.NannyNag"),
        {"type": "future"},
    ],
)
def test_unknown_parts_are_neither_built_nor_imported(path, tree):
    write_as_documented(path, tree, {})
    with pytest.raises(ValueError, match=r"does not know.*Upgrade"):
        sk.load(path)
    assert "tabnanny" not in sys.modules


@pytest.mark.parametrize("model", [SVC(), sk.KernelClassifier(SVC()), Custom(np.inner)])
def test_foreign_parts_are_not_saved(path, model):
    before = path.read_bytes()
    with pytest.raises(TypeError, match="Cannot save"):
        sk.save(model, path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
