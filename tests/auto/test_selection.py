"""The default classifier, however the labeled rows were chosen."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import dirichlet_multinomial, multinomial, norm

import semikernel as sk
from semikernel.auto import RowIndex, find
from semikernel.auto.calibration.posterior import NormalPrior, fit_posterior, implied_shares
from semikernel.auto.calibration.selection import (
    OverlapTest,
    ScoredLabels,
    infer_selection,
    log_dirichlet_multinomial,
)


def only(y, rows):
    return np.where(np.isin(np.arange(len(y)), rows), y, -1)


def fit(X, y, origins=None):
    return sk.SemiKernelClassifier(unlabeled=-1).fit(X, y, origins=origins)


def accuracy(model, y, partial):
    return np.mean((model.transduction_ == y)[partial < 0])


@pytest.fixture(scope="module")
def census():
    """A quarter earn much, and hardly any of the young do."""
    random, n = np.random.default_rng(0), 1500
    X = pd.DataFrame({"age": random.uniform(17, 70, n), "hours": random.normal(40, 10, n)})
    X["job"] = random.choice([*"abcd"], n)
    logits = -1.1 + (X["hours"] - 40) / 10 + (X["job"] == "a") - 6 * (X["age"] < 28)
    return X, RowIndex(X), 1 * (logits + random.logistic(size=n) > 0).to_numpy()


@pytest.mark.parametrize("picked", [False, True])
def test_the_posterior_is_that_of_the_plain_formula(picked):
    random = np.random.default_rng(0)
    population = random.normal(size=(4000, 3, 2))
    truth = (population @ [1, 0.5] + [1, 0, -1] + random.gumbel(size=(4000, 3))).argmax(axis=1)
    rows = np.concatenate([np.flatnonzero(truth == code)[:60] for code in range(3)])
    rows = rows if picked else np.arange(180)
    prior = NormalPrior(np.zeros(5), np.ones(5))

    def loss(theta):
        chances = softmax(population @ theta[3:] + theta[:3], axis=1)
        likelihoods = chances[rows, truth[rows]] / chances.mean(axis=0)[truth[rows]] ** picked
        return -np.log(likelihoods).sum() - norm.logpdf(theta).sum()

    is_picked = np.full(180, picked)
    found = fit_posterior(population[rows], truth[rows], np.ones(180), is_picked, population, prior)
    mode = minimize(loss, np.zeros(5)).x
    assert_allclose(found.mode, mode, atol=0.03)
    steps = 0.01 * np.eye(5)
    hessian = [
        [
            loss(mode + a + b) - loss(mode + a - b) - loss(mode - a + b) + loss(mode - a - b)
            for a in steps
        ]
        for b in steps
    ] / np.float64(4e-4)
    laplace = -loss(mode) - np.linalg.slogdet(hessian / (2 * np.pi))[1] / 2
    assert found.log_evidence == pytest.approx(laplace, abs=0.3)
    shares = softmax(population @ mode[3:] + mode[:3], axis=1).mean(axis=0)
    assert_allclose(implied_shares(population, mode[None])[0], shares, atol=1e-4)


def test_the_chance_of_a_sequence_of_labels_is_scipys():
    counts = np.array([7, 2, 4])
    log_orders = multinomial.logpmf(counts, 13, [1 / 3] * 3) + 13 * np.log(3)
    expected = dirichlet_multinomial.logpmf(counts, [2.5] * 3, 13) - log_orders
    assert log_dirichlet_multinomial(counts, 2.5) == pytest.approx(expected)


def test_the_two_sample_test_passes_samples_and_finds_a_shift_in_one_column():
    samples = np.random.default_rng(0).exponential(size=(30, 400, 6))
    assert all(OverlapTest(X[:80], X[80:]).is_alike(np.ones(80)) for X in samples)
    shifted = [X[np.argsort(X[:, 0])] for X in samples[:3]]
    assert not any(OverlapTest(X[-80:], X[:-80]).is_alike(np.ones(80)) for X in shifted)


@pytest.mark.parametrize("origin", ["given", "audit"])
def test_share_draws_cover_the_truth_and_believe_an_audit(origin):
    random = np.random.default_rng(0)
    codes = np.append(np.arange(200) % 2, random.random(1000) < 0.2)
    points = random.normal(2.0 * codes)[:, None]
    scores = -((points - [0, 2]) ** 2)[:, :, None] / 2  # the exact log likelihoods
    labels = ScoredLabels(scores[:200], codes[:200], np.full(200, origin))
    selection = infer_selection(labels, scores[200:], OverlapTest(points[:200], points[200:]), 0)
    low, high = np.quantile(selection.shares[:, 1], [0.025, 0.975])
    assert (low < 0.2 < high < 0.35) if origin == "given" else low > 0.27


def test_true_labels_from_one_segment_do_no_harm_and_give_no_estimate(census):
    X, index, y = census
    few, more = only(y, range(60)), only(y, [*range(60), *np.flatnonzero(X["age"] < 26)])
    model = fit(index, more)
    assert accuracy(model, y, more) > accuracy(fit(index, few), y, more) - 0.03
    assert sk.evaluation.estimate_accuracy(model, index, more).needs_audit


def test_suggested_rows_serve_as_well_without_their_origins(census):
    _, index, y = census
    partial = only(y, range(20))
    for _ in range(2):
        rows = sk.suggest(index, partial, 40)
        partial[rows] = y[rows]
    origins = np.where(np.arange(len(y)) < 20, "given", "suggested")
    recorded = accuracy(fit(index, partial, origins), y, partial)
    assert accuracy(fit(index, partial), y, partial) > recorded - 0.02


@pytest.fixture(scope="module")
def rare_class():
    y = 1 * (np.arange(1500) < 200)
    X = np.random.default_rng(0).normal(size=(1500, 4)) + y[:, None] * [2, 2, 0, 0]
    return RowIndex(X), y


def after_a_queue(X, y, known, sought):
    partial = only(y, [*known, *find(X, only(y, known), sought, unlabeled=-1)[:100]])
    return partial, np.where(np.isin(np.arange(len(y)), known), "given", "searched")


@pytest.mark.parametrize("n_others", [0, 1, 3])
def test_a_queue_of_one_class_does_not_make_it_the_largest(rare_class, n_others):
    X, y = rare_class
    partial, origins = after_a_queue(X, y, [*range(10), *range(200, 200 + n_others)], 1)
    model = fit(X, partial, origins)
    assert np.sum(partial == 1) > 5 * np.sum(partial == 0) > 0
    assert accuracy(model, y, partial) > np.mean(y[partial < 0] == 0) - 0.05
    assert sk.evaluation.estimate_accuracy(model, X, partial, origins=origins).needs_audit


@pytest.mark.parametrize("sought", [0, 1])
def test_random_labels_still_tell_the_shares_after_a_queue(rare_class, sought):
    X, y = rare_class
    partial, origins = after_a_queue(X, y, range(0, 1500, 25), sought)
    assert fit(X, partial, origins).class_shares_[1] == pytest.approx(y.mean(), abs=0.06)


@pytest.mark.parametrize("origin", ["given", "suggested"])
def test_suggested_rows_are_not_taken_for_the_members_that_began_a_queue(rare_class, origin):
    X, y = rare_class
    known = [0, 200, *sk.suggest(X, only(y, [0, 200]), 20)]
    known += [*sk.suggest(X, only(y, known), 60)]
    partial, origins = after_a_queue(X, y, known, 1)
    assert fit(X, partial, np.where(origins == "given", origin, origins)).class_shares_[1] < 0.4


def test_labels_from_a_rule_make_few_other_rows_sure_and_give_no_estimate():
    X = np.random.default_rng(0).exponential(size=(1000, 6))
    partial = np.where(X.max(axis=1) > 4, X.argmax(axis=1), -1)
    model = fit(X, partial)
    assert np.mean(model.label_distributions_[partial < 0].max(axis=1) > 0.9) < 0.15
    assert sk.evaluation.estimate_accuracy(model, X, partial).needs_audit


def test_labels_by_class_that_tell_nothing_do_not_give_all_rows_to_a_small_class():
    for seed in range(3):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(800, 5)), random.choice(3, 800, p=[0.6, 0.3, 0.1])
        model = fit(X, sk.datasets.hide_labels(y, per_class=20))
        assert model.class_shares_[2] < 0.5


def test_renaming_the_classes_changes_no_probability(census):
    X, index, y = census
    partial = only(y + (X["hours"] > 50).to_numpy(), range(90))
    first, second = (
        fit(index, np.array([*names, -1])[partial]) for names in ([0, 1, 2], [1, 2, 0])
    )
    assert_allclose(first.label_distributions_, second.label_distributions_[:, [1, 2, 0]])
    new = X.assign(age=X["age"] + 0.1)
    assert_allclose(first.predict_proba(new), second.predict_proba(new)[:, [1, 2, 0]], atol=1e-5)


def topics(n):
    random, y = np.random.default_rng(0), 1 * (np.arange(n) % 4 == 0)
    words = np.array([["parcel", "late", "courier", "box"], ["refund", "charge", "card", "fee"]])
    return [" ".join(["my", *random.choice(words[code], 4)]) for code in y], y


def test_an_empty_row_gets_the_shares_and_is_novel(census):
    X, _, y = census
    X = pd.concat([X, X[:1].map(lambda _: None)], ignore_index=True).astype(X.dtypes)
    model = fit(X, only(np.append(y, 0), range(200)))
    for probabilities in model.label_distributions_[-1], model.predict_proba(X[-1:])[0]:
        assert_allclose(probabilities, model.class_shares_, atol=1e-6)
    assert min(model.novelty_[-1], *model.novelty(X[-1:])) > 0.99
    assert np.median(model.novelty_) < 0.5


def test_junk_gets_the_shares_unless_junk_has_labels():
    texts, y = topics(200)
    model = fit(texts, only(y, range(40)))
    assert_allclose(model.predict_proba(["asdf qwer zxcv", ""]), [model.class_shares_] * 2, 1e-6)
    assert model.novelty(["asdf qwer zxcv"]) > 0.99
    model = fit([""] * 8 + texts, np.append([2] * 4 + [-1] * 4, only(y, range(40))))
    assert model.transduction_[:8].tolist() == [2] * 8
