from itertools import combinations

import numpy as np
import pytest
from scipy.stats import hypergeom
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from semikernel.core.subsample import Subsample
from semikernel.evaluation import AuditDraw, Auditor
from semikernel.evaluation.risk_control.audits import interim_analyses
from semikernel.evaluation.risk_control.error_bound import chance_of_missing, error_bounds

N = 3000
#: Rows 0 and 1 show the two classes; the others are ranked by their number.
ROWS = np.arange(N, dtype=float)[:, None]


class Ranker(ClassifierMixin, BaseEstimator):
    """Says 1, with falling confidence. It ranks last the rows that it knows to be wrong.

    So a leak of the audit breaks the bound. If it `is_fickle`, each label shuffles its ranking.
    """

    _stored_attributes = staticmethod(lambda: ["classes_", "rank_"])

    def __init__(self, is_fickle=False):
        self.is_fickle = is_fickle

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        self.rank_ = (
            np.random.default_rng(len(y)).permutation(N) if self.is_fickle else np.arange(N)
        )
        self.rank_[X[y == 0, 0].astype(int)] = N
        return self

    def predict_proba(self, X):
        doubt = self.rank_[X[:, 0].astype(int)] / (2.1 * N)
        return np.column_stack([doubt, 1 - doubt])


def audited(truth, audit, others=(0, 1), estimator=None, **settings):
    y = np.full(N, -1)
    y[[*others, *audit]] = truth[[*others, *audit]]
    y[:2] = 0, 1
    return Auditor(estimator or Ranker(), ROWS, y, audit=audit, **settings)


def draw(n, seed=0):
    return 2 + np.random.default_rng(seed).permutation(N - 2)[:n]


def test_the_chance_of_missing_is_that_of_all_possible_audits():
    counts, positions = np.array([0, 1, 3]), np.array([3, 6, 10])
    audits = np.array(list(combinations(range(14), 5)))
    found = (audits[:, :, None] < positions).sum(axis=1)
    expected = (found <= counts).any(axis=1).mean()
    assert chance_of_missing(counts, positions, 14, 5) == pytest.approx(expected)


@pytest.mark.parametrize(("n_rows", "n"), [(1500, 800), (6000, 200), (10**7, 1000)])
def test_all_bounds_hold_together_as_often_as_promised(n_rows, n):
    bounds, random = error_bounds(n_rows, n, 0.1), np.random.default_rng(0)
    # The audit's k-th error has that many errors above it, and must come no later than the bound.
    audits = (np.sort(random.choice(n_rows, n, replace=False)) for _ in range(4000))
    assert 0.08 < np.mean([np.any(audit > bounds[:-1]) for audit in audits]) < 0.112
    assert 0.005 < hypergeom.cdf(2, n_rows, bounds[2] + 1, n) < 0.1


@pytest.mark.parametrize("first_draw", [0, 20, 60, 200])
def test_the_interim_analyses_share_all_of_the_risk_and_no_more(first_draw):
    assert sum(each.risk for each in interim_analyses(first_draw, 0.9)) == pytest.approx(0.1)


def test_a_small_audit_vouches_for_a_wide_bound_and_can_grow_for_a_narrow_one():
    truth = np.ones(N, int)
    small = audited(truth, draw(50), first_draw=50)
    assert (small.accept(0.2).share, small.accept(0.05).n_more) == (1, 150)
    assert audited(truth, draw(200), first_draw=50).accept(0.03).share == 1


def test_the_bound_survives_looking_again_at_a_changing_model():
    truth = (np.arange(N) % 19 != 5).astype(int)  # 5.3% wrong at any depth
    broken = []
    for seed in range(100):
        rows = draw(410, seed)
        audit, others = rows[:400], rows[400:]
        order = [0, 1, *np.insert(audit, [100, 200, 300], others[:3])]
        results = (
            audited(
                truth, audit[:n], [0, 1, *others[:k]], Ranker(True), order=order[: n + k + 2]
            ).accept()
            for k, n in enumerate([100, 200, 300, 400])
        )
        broken.append(any(np.sum(truth[r.rows] == 0) > 0.05 * len(r.rows) for r in results))
    assert 0 < np.mean(broken) <= 0.1


def test_wrong_rows_at_the_very_top_do_not_end_it():
    truth = np.ones(N, int)
    truth[2:32] = truth[2400:] = 0
    audit = np.append(5, np.setdiff1d(draw(250), np.arange(32), assume_unique=True)[:199])
    result = audited(truth, audit).accept(0.05)
    assert 0.75 < result.share < 0.85
    assert np.mean(result.labels != truth[result.rows]) <= 0.05
    assert not np.isin(result.rows, audit).any()


def test_the_model_that_is_tested_never_sees_the_audit():
    truth = np.random.default_rng(0).integers(2, size=N)
    result = audited(truth, draw(200), estimator=KNeighborsClassifier(1)).accept(0.3)
    assert result.share == 0
    assert result.n_audited > 0


def test_the_number_of_rows_that_it_asks_for_is_enough():
    truth = np.ones(N, int)
    few = audited(truth, draw(30)).accept(0.05)
    assert (few.share, few.advice()) == (0, "It takes 170 more audit rows.")
    enough = audited(truth, draw(30 + few.n_more)).accept(0.05)
    assert (enough.share, enough.n_more) == (1, 0)


def test_a_large_first_draw_is_tested_whole():
    truth = (np.arange(N) % 33 != 5).astype(int)
    assert audited(truth, draw(700), first_draw=700).accept().n_audited == 700


def test_skipped_audit_rows_count_as_errors():
    audit, y = draw(200), np.r_[0, 1, np.full(N - 2, -1)]
    y[audit[15:]] = 1
    assert Auditor(Ranker(), ROWS, y, audit=audit).accept().share < 0.5
    y[audit[:60]] = -1
    result = Auditor(Ranker(), ROWS, y, audit=audit).accept()
    assert (result.share, result.n_more, result.n_waiting) == (0, 60, 60)


def test_later_labels_wait_for_the_next_analysis():
    truth, rows = (np.arange(N) < 2400).astype(int), draw(210)
    first = audited(truth, rows[:200]).accept()
    later = audited(truth, rows[:200], [0, 1, *rows[200:]], order=[0, 1, *rows]).accept()
    assert later.n_unused == 10
    assert later.share == pytest.approx(first.share, abs=0.01)
    assert "after 100 more audit rows" in later.advice()


def test_an_audit_that_came_before_any_model_trains_it():
    truth, rows = np.ones(N, int), draw(400)
    order = [*rows[:200], 0, 1, *rows[200:]]
    assert audited(truth, rows[:200], order=order[:202]).accept().n_more == 200
    assert audited(truth, rows, order=order).accept().share == 1


@pytest.mark.parametrize("settings", [{"max_error": 5}, {"max_error": 0}, {"level": 90}])
def test_bad_bounds_are_explained(settings):
    with pytest.raises(ValueError, match="between 0 and 1"):
        audited(np.ones(N, int), draw(10)).accept(**settings)


def drawn_from(rows, n, seed=0):
    among = np.isin(np.arange(N), rows)
    return AuditDraw(np.random.default_rng(seed).permutation(rows)[:n], among)


def with_draws(truth, *draws):
    y, rows = np.r_[0, 1, np.full(N - 2, -1)], np.concatenate([draw.rows for draw in draws])
    y[rows] = truth[rows]
    return Auditor(Ranker(), ROWS, y, draws=draws)


def test_appended_rows_wait_for_a_new_audit():
    truth, first = np.ones(N, int), drawn_from(np.arange(2, 2900), 200)
    result = with_draws(truth, first).accept()
    assert (result.n_accepted, result.rows.max(), result.n_uncovered) == (2698, 2899, 100)
    assert "not drawn from 100 of the rows" in str(result)
    second = drawn_from(np.setdiff1d(np.arange(2, N), first.rows), result.n_more)
    begun = with_draws(truth, first, second._replace(rows=second.rows[:20])).accept()
    assert (begun.n_uncovered > 0, begun.n_more) == (True, 180)
    result = with_draws(truth, first, second).accept()
    assert (result.share, result.n_uncovered) == (1, 0)


def test_draws_from_the_same_rows_add_up():
    truth, rows = (np.arange(N) < 2400).astype(int), draw(200)
    draws = [
        AuditDraw(rows[start : start + 20], ~np.isin(np.arange(N), [0, 1, *rows[:start]]))
        for start in range(0, 200, 20)
    ]
    pooled, whole = with_draws(truth, *draws).accept(), audited(truth, rows).accept()
    assert pooled.n_audited == 200
    assert pooled.rows.tolist() == whole.rows.tolist()


def test_lost_rows_count_as_errors():
    truth, whole = (np.arange(N) % 12 != 5).astype(int), drawn_from(np.arange(2, N), 200)
    easy = whole.rows[truth[whole.rows] == 1]
    assert with_draws(truth, AuditDraw(easy, whole.among)).accept().share == 1
    result = with_draws(truth, AuditDraw(easy, whole.among, 200 - len(easy))).accept()
    assert result.share == 0
    assert f"count as errors: {200 - len(easy)} of them" in str(result)


def test_the_rows_that_remain_answer_for_the_errors_of_all():
    """One row in 12 is wrong. As many right rows again were deleted, unless they were drawn."""

    def is_broken(seed, is_recorded):
        truth = np.append(np.arange(N) % 12 != 0, np.ones(N, int))
        rows = 2 + np.random.default_rng(seed).permutation(2 * N - 2)[:200]
        kept = np.union1d(np.arange(N), rows)
        y = np.where(np.isin(kept, [0, 1, *rows]), truth[kept], -1)
        drawn = AuditDraw(kept.searchsorted(rows), kept > 1, 0, is_recorded * (2 * N - len(kept)))
        result = Auditor(Ranker(), kept[:, None] % N, y, draws=[drawn]).accept(0.08)
        return np.sum(truth[result.rows] == 0) > 0.08 * len(result.rows)

    assert np.mean([is_broken(seed, False) for seed in range(20)]) > 0.3
    assert np.mean([is_broken(seed, True) for seed in range(20)]) <= 0.1


def test_an_audit_without_other_labels_trains_the_model_that_the_next_one_tests():
    X, truth = make_blobs(N, centers=[[0, 0], [9, 9]], random_state=0)
    first = drawn_from(np.arange(N), 200)
    second = drawn_from(np.setdiff1d(np.arange(N), first.rows), 150)
    y = np.where(np.isin(np.arange(N), [*first.rows, *second.rows]), truth, -1)
    result = Auditor(GaussianNB(), X, y, draws=[first, second]).accept()
    assert (result.share, result.n_audited) == (1, 150)


class Neighbors(Ranker):
    """Says 1, and doubts it near the rows that it knows to be wrong."""

    def fit(self, X, y):
        self.classes_, self.wrong_ = np.array([0, 1]), X[y == 0, 1]
        return self

    def predict_proba(self, X):
        doubt = np.where(np.isin(X[:, 1], self.wrong_[1:]), 0.49, X[:, 0] / (2.1 * N))
        return np.column_stack([doubt, 1 - doubt])


def test_the_least_sure_audit_rows_show_which_sure_rows_to_doubt():
    kinds = np.arange(N) % 8  # one kind in eight is wrong, at any depth
    X, truth, audit = np.column_stack([ROWS, kinds]), (kinds != 0).astype(int), draw(200)
    y = np.where(np.isin(np.arange(N), [0, 1, *audit]), truth, -1)
    result = Auditor(Neighbors(), X, y, audit=audit).accept()
    assert result.share > 0.7
    assert np.mean(truth[result.rows] == 0) <= 0.05


def test_answers_that_come_after_the_analysis_change_no_ranking():
    truth, audit = (np.arange(N) < 2400).astype(int), draw(200)
    y = np.where(np.isin(np.arange(N), audit[:180]), truth, -1)
    y[:2] = 0, 1
    early = Auditor(Ranker(True), ROWS, y, audit=audit).accept(0.6)
    late = audited(truth, audit, estimator=Ranker(True)).accept(0.6)
    assert len(early.rows) > 100
    assert early.rows.tolist() == late.rows[: len(early.rows)].tolist()


def test_the_lowest_error_is_the_lowest_that_accepts_a_row():
    truth = (np.arange(N) % 12 != 5).astype(int)
    auditor = audited(truth, draw(200))
    result = auditor.accept(0.02)
    assert result.share == 0
    assert f"can vouch for is {100 * result.lowest_error:g}%" in str(result)
    lowest = auditor.accept(result.lowest_error)
    assert lowest.share == result.share_at_lowest > 0
    assert np.mean(truth[lowest.rows] == 0) <= result.lowest_error
    assert auditor.accept(0.9 * result.lowest_error).share == 0


def test_accepted_rows_are_counted_by_class_and_a_lone_class_is_pointed_out():
    for sizes, is_lone in ([2940, 60], True), ([1500, 1500], False):
        X, truth = make_blobs(sizes, centers=[[0, 0], [9, 9]], random_state=0)
        y = np.where(np.arange(N) < 500, truth, -1)
        result = Auditor(GaussianNB(), X, y, audit=range(300, 500)).accept()
        assert result.counts == dict(enumerate(np.bincount(truth[500:])))
        assert ("Nearly all accepted rows are labeled 0" in str(result)) == is_lone


def test_rows_beyond_memory_are_accepted_as_those_within():
    class Chunks:
        def map_chunks(self, function):
            return [function(start, ROWS[start : start + 700]) for start in range(0, N, 700)]

    truth, drawn = (np.arange(N) < 2400).astype(int), drawn_from(np.arange(2, N)[::2], 200)
    y = np.where(np.isin(np.arange(N), drawn.rows), truth, -1)
    y[:2] = 0, 1
    held = np.union1d(np.arange(0, N, 5), np.flatnonzero(y >= 0))
    subsample = Subsample(Chunks(), N, held, held % 5 == 0)
    found = Auditor(Ranker(), ROWS[held], y[held], draws=[drawn], subsample=subsample).accept()
    chunks = enumerate(Chunks().map_chunks(found.outside.accepted))
    rows = np.concatenate([held[found.rows], *(700 * i + rows for i, (rows, _) in chunks)])
    whole = with_draws(truth, drawn).accept()
    assert sorted(rows) == sorted(whole.rows)
    assert found.to_dict() == whole.to_dict()
    assert found.n_uncovered == N // 2 - 1


@pytest.mark.parametrize("estimator", [LogisticRegression(), KNeighborsClassifier(1)])
@pytest.mark.parametrize("distance", [1, 8])
def test_the_forecast_comes_true_also_for_a_model_that_is_always_sure(estimator, distance):
    X, truth = make_blobs(N, centers=[[0, 0], [distance, 0]], random_state=0)
    forecast = Auditor(estimator, X, np.where(np.arange(N) < 100, truth, -1)).forecast()
    y = np.where(np.arange(N) < 100 + forecast.n_more, truth, -1)
    result = Auditor(estimator, X, y, audit=range(100, 100 + forecast.n_more)).accept()
    assert result.share == (distance == 8)
    assert forecast.share == pytest.approx(result.share, abs=0.15)
    assert ("will probably accept no row" in str(forecast)) == (distance == 1)


def test_the_forecast_warns_of_an_audit_that_cannot_help():
    for n_labels in 0, 1:
        y = [*["a"] * n_labels, *[None] * (N - n_labels)]
        assert "at least two classes first" in Auditor(Ranker(), ROWS, y).forecast().warning
    few = Auditor(Ranker(), ROWS[:150], np.r_[0, 1, np.full(148, -1)]).forecast()
    assert "all 148 unlabeled rows" in few.warning
