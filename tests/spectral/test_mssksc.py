import numpy as np
import pandas as pd
import pytest
from contracts.samples import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from sklearn.datasets import make_blobs, make_moons
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import rbf_kernel

import semikernel as sk
from semikernel import LSSVM, MSSKSC
from semikernel.core.labels import sign_codes
from semikernel.core.ridge import leave_one_out
from semikernel.datasets import hide_labels
from semikernel.features import Nystrom
from semikernel.kernels import RBF, BaggedCluster, Laplacian, Linear, Transformed
from semikernel.spectral import sums
from semikernel.spectral.solvers import DualSolver, PrimalSolver
from semikernel.spectral.sums import graph_sums, label_sums

GAMMA, GAMMA1, GAMMA2 = 0.5, 0.8, 3.0
APPROXIMATIONS = ["nystrom", "reduced", "fourier"]
both_forms = pytest.mark.parametrize("intercept", [False, True])


def overlapping(n=60, per_class=4, n_columns=3):
    X, y = make_blobs(n, n_columns, centers=3, center_box=(-3, 3), random_state=1)
    return X, y, hide_labels(y, per_class=per_class)


def given(**parameters):
    return MSSKSC(RBF(GAMMA), gamma1=GAMMA1, gamma2=GAMMA2).set_params(**parameters)


def float64_scores(model, X, codes):
    """The same model from float64 sums over all of its features."""
    features = Nystrom(landmarks=model.basis_.landmarks_).approximate(model.kernel_, X)
    system = PrimalSolver(features, graph_sums(features, X, np.float64))
    system.set_label_sums(label_sums(features, X, codes, 3))
    return features.basis(X) @ system.solve(model.gamma1_, model.gamma2_, False).weights


@both_forms
def test_objective_is_stationary(intercept):
    X, _, partial = overlapping()
    model = given(fit_intercept=intercept).fit(X, partial)
    gram, alphas = rbf_kernel(X, gamma=GAMMA), model.weights_

    def objective(alphas, bias):
        scores = gram @ alphas + bias
        misfit = (scores - sign_codes(partial, 3))[partial >= 0]
        graph = np.sum(scores**2 / gram.sum(axis=1)[:, None])
        return (np.sum(alphas * (gram @ alphas)) - GAMMA1 * graph + GAMMA2 * np.sum(misfit**2)) / 2

    random = np.random.default_rng(0)
    for _ in range(5):
        step, shift = random.normal(size=alphas.shape), intercept * random.normal(size=3)
        ahead = objective(alphas + step, model.bias_ + shift)
        assert ahead == pytest.approx(objective(alphas - step, model.bias_ - shift), rel=1e-9)
    assert model.bias_.any() == intercept


@both_forms
def test_dual_equals_primal(intercept):
    X, _, partial = overlapping()
    dual = given(fit_intercept=intercept).fit(X, partial)
    primal = given(fit_intercept=intercept, approximation="nystrom").fit(X, partial)
    assert_allclose(primal.decision_function(X + 0.1), dual.decision_function(X + 0.1), atol=1e-7)


@pytest.mark.parametrize("approximation", ["reduced", "fourier"])
def test_primal_equals_its_formula_on_explicit_features(approximation):
    X, _, partial = overlapping()
    model = given(approximation=approximation, rank=500, kernel__gamma=0.05).fit(X, partial)
    features = model.basis_.transform(X)
    ratios = GAMMA1 / (features @ features.sum(axis=0)) - GAMMA2 * (partial >= 0)
    matrix = np.eye(features.shape[1]) - features.T @ (ratios[:, None] * features)
    weights = np.linalg.solve(matrix, GAMMA2 * features.T @ sign_codes(partial, 3))
    assert_allclose(model.decision_function(X), features @ weights, atol=1e-7)


@pytest.mark.parametrize("approximation", ["exact", "nystrom"])
@pytest.mark.parametrize("kernel", [RBF(GAMMA), Linear()])
def test_without_gamma1_it_is_the_lssvm(kernel, approximation):
    X, _, partial = overlapping()
    model = given(kernel=kernel, gamma1=0, fit_intercept=True, approximation=approximation)
    expected = LSSVM(kernel, ridge=1 / GAMMA2).fit(X, partial).decision_function(X)
    assert_allclose(model.fit(X, partial).decision_function(X), expected, atol=1e-7)


@both_forms
@pytest.mark.parametrize("is_exact", [False, True])
def test_leave_one_out_equals_refitting(is_exact, intercept):
    X, _, partial = overlapping()
    kernel, labeled = RBF(GAMMA).fit(X), np.flatnonzero(partial >= 0)
    system = (
        DualSolver(kernel, X) if is_exact else PrimalSolver.from_rows(Nystrom(kernel, 20).fit(X), X)
    )

    def scores(codes):
        weights, bias = system.fit(X, codes, 3, GAMMA1, GAMMA2, intercept)
        return system.features.basis(X) @ weights + bias

    refitted = [scores(np.where(np.arange(len(X)) == row, -1, partial))[row] for row in labeled]
    fitted, targets = scores(partial)[labeled], sign_codes(partial[labeled], 3)
    leverage = system.leverage(X[labeled], labeled)
    assert_allclose(leave_one_out(fitted, targets, leverage), refitted, atol=1e-7)


@pytest.mark.parametrize(
    ("gamma", "gamma2", "prepare"),
    [
        pytest.param(0.01, 1e4, np.asarray, id="wide kernel"),
        pytest.param(0.5, 100, np.round, id="repeated rows"),
        pytest.param(0.5, 1, lambda X: X + 1e3 * (X[:, :1] > 0), id="far apart"),
        pytest.param(5, 1, np.asarray, id="narrow kernel"),
    ],
)
def test_float32_sums_agree_with_float64(gamma, gamma2, prepare, monkeypatch):
    monkeypatch.setattr(sums, "SMALL_WORK", 0)
    X, _, partial = overlapping(4000, per_class=300)
    X = prepare(X).astype(np.float32)
    model = given(kernel__gamma=gamma, gamma2=gamma2, rank=200).fit(X, partial)
    expected = float64_scores(model, X, partial)
    assert np.mean(model.predict(X) == expected.argmax(axis=1)) >= 0.999
    assert np.abs(model.decision_function(X) - expected).mean() < 5e-3


def test_huge_gamma2_on_a_wide_kernel_stays_accurate():
    X, y, partial = overlapping(6000, per_class=1500, n_columns=5)
    models = (given(kernel__gamma=0.01, gamma2=gamma2, rank=400) for gamma2 in (10, 1e3, 1e5, 1e7))
    accuracies = [model.fit(X, partial).score(X, y) for model in models]
    assert min(accuracies) > max(accuracies) - 0.01


@pytest.mark.parametrize("approximation", APPROXIMATIONS)
def test_float32_sums_serve_each_approximation(approximation, monkeypatch):
    X, _, partial = overlapping(1000, per_class=30)
    expected = given(approximation=approximation, rank=50).fit(X, partial).decision_function(X)
    monkeypatch.setattr(sums, "SMALL_WORK", 0)
    scores = given(approximation=approximation, rank=50).fit(X, partial).decision_function(X)
    assert 0 < np.abs(scores - expected).max() < 1e-3


def test_predict_settles_close_calls_in_float64():
    X = np.array([[-1.0], [1.0]])
    queries = np.array([[-1e-9], [1e-9], [-20.0], [20.0]])  # float32 ties them, or underflows
    assert_array_equal(given().fit(X, [0, 1]).predict(queries), [0, 1, 0, 1])


@pytest.mark.parametrize("approximation", ["exact", *APPROXIMATIONS])
def test_no_gamma1_makes_the_default_collapse(approximation):
    X, y, partial = overlapping(150, per_class=5)
    model = given(approximation=approximation, rank=60, kernel__gamma=0.2)
    gamma1s = 1 - np.geomspace(1, 0.00101, 30)
    assert min(model.set_params(gamma1=g).fit(X, partial).score(X, y) for g in gamma1s) > 0.8


def test_free_intercept_warns_at_its_singular_gamma1():
    X, y, partial = overlapping(150, per_class=1)
    gram, labeled = rbf_kernel(X, gamma=GAMMA), partial >= 0

    def schur_complement(gamma1):
        ratios = gamma1 / gram.sum(axis=1) - GAMMA2 * labeled
        return np.linalg.solve(np.eye(len(X)) - ratios[:, None] * gram, ratios).sum()

    gamma1 = brentq(schur_complement, 0, 0.99) + 1e-4
    with pytest.warns(UserWarning, match="singular"):
        assert given(gamma1=gamma1, fit_intercept=True).fit(X, partial).score(X, y) < 0.5
    assert given(gamma1=gamma1).fit(X, partial).score(X, y) > 0.65


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n", [300, 2500])
def test_two_moons_from_one_label_a_class(n, seed):
    X, y = make_moons(n, noise=0.05, random_state=seed)
    model = MSSKSC().fit(X, hide_labels(y, per_class=1, random_state=seed))
    assert model.approximation_ == ("exact" if n == 300 else "nystrom")
    assert np.mean(model.transduction_ == y) >= 0.99


@pytest.mark.parametrize("approximation", APPROXIMATIONS)
def test_many_labels_find_a_narrow_bandwidth(approximation):
    X = np.random.default_rng(0).uniform(0, 4, (4000, 2))
    checkerboard = X.astype(int).sum(axis=1) % 2
    partial = np.where(np.arange(len(X)) < 1000, checkerboard, -1)
    model = MSSKSC(approximation=approximation, rank=150).fit(X, partial)
    accuracy = model.score(X[1000:], checkerboard[1000:])
    assert accuracy > 0.92
    assert model.predict_proba(X[1000:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)


def test_given_hyperparameters_are_kept():
    X, _, partial = overlapping()
    assert MSSKSC(RBF(0.3)).fit(X, partial).kernel_.gamma_ == 0.3
    assert MSSKSC(gamma1=0.25).fit(X, partial).gamma1_ == 0.25
    assert MSSKSC(gamma2=7).fit(X, partial).gamma2_ == 7


@pytest.mark.parametrize("landmarks", ["uniform", "kmeans", "renyi"])
def test_a_rare_class_gets_a_landmark(landmarks):
    X, y = make_blobs([15_000, 15_000, 2], centers=[[0, 0], [9, 0], [0, 40]], random_state=0)
    partial = np.where((y == 2) | (np.arange(len(y)) % 2 == 0), y, -1)
    model = given(rank=30, landmarks=landmarks).fit(X, partial)
    assert_array_equal(model.predict(X[y == 2]), 2)


@pytest.mark.parametrize("kernel", [Laplacian(), BaggedCluster(), RBF() + Laplacian()])
@pytest.mark.parametrize("approximation", ["exact", "nystrom"])
def test_other_kernels(kernel, approximation):
    X, y, partial = overlapping(150)
    assert MSSKSC(kernel, approximation=approximation, rank=50).fit(X, partial).score(X, y) > 0.8


def test_texts_reach_their_kernel():
    texts = ["red apple", "red cherry", "sweet cherry", "blue sky", "blue sea", "deep sea"]
    model = MSSKSC(Transformed(TfidfVectorizer())).fit(texts, ["fruit", *[None] * 4, "water"])
    assert model.predict(["cherry", "sea"]).tolist() == ["fruit", "water"]


@pytest.mark.parametrize("approximation", APPROXIMATIONS)
def test_saved_model_holds_no_square_matrix(approximation, tmp_path):
    X, _, partial = overlapping(500)
    model = given(approximation=approximation, rank=200).fit(X, partial)
    sk.save(model, path := tmp_path / "model.skm")
    assert_array_equal(sk.load(path).predict_proba(X), model.predict_proba(X))
    assert path.stat().st_size < 200 * 200


@pytest.mark.parametrize(
    "parameters",
    [
        {"gamma1": 1},
        {"gamma1": np.nan},
        {"gamma2": 0},
        {"rank": 0},
        {"approximation": "fast"},
        {"landmarks": "best", "approximation": "nystrom"},
        {"device": "abacus"},
    ],
)
def test_bad_parameters_are_named(parameters):
    X, _, partial = overlapping()
    with pytest.raises(ValueError, match=next(iter(parameters))):
        MSSKSC(**parameters).fit(X, partial)


@pytest.mark.filterwarnings("error")
def test_landmarks_may_come_from_the_fitted_frame():
    X, y, partial = blobs()
    frame = pd.DataFrame(X).add_prefix("x")
    model = MSSKSC(approximation="nystrom", landmarks=frame[::5]).fit(frame, partial)
    assert model.score(frame, y) == 1
