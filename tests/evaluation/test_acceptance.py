from itertools import combinations

import numpy as np
import pytest
from scipy.stats import hypergeom
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neighbors import KNeighborsClassifier

from semikernel.evaluation import AuditDraw, Auditor
from semikernel.evaluation.acceptance import LOOKS
from semikernel.evaluation.error_bound import chance_of_missing, error_bounds

N = 3000
#: Rows 0 and 1 show the two classes; the others are ranked by their number.
ROWS = np.arange(N, dtype=float)[:, None]


class Ranker(ClassifierMixin, BaseEstimator):
    """Says 1, with falling confidence. More labels shuffle its ranking."""

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        self.rank_ = np.arange(N) if len(y) == 2 else np.random.default_rng(len(y)).permutation(N)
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


@pytest.mark.parametrize(("n_rows", "n"), [(1500, 800), (6000, 200), (10**7, 4000)])
def test_each_bound_is_a_little_wider_than_that_of_a_single_test(n_rows, n):
    bounds = error_bounds(n_rows, n, 0.05, 0.1)
    assert 0.005 < hypergeom.cdf(len(bounds) - 1, n_rows, bounds[-1] + 1, n) < 0.1


def test_the_looks_share_all_of_the_risk_and_no_more():
    assert sum(LOOKS.values()) == pytest.approx(1)


def test_the_bound_survives_looking_again_at_a_changing_model():
    truth = (np.arange(N) % 19 != 5).astype(int)  # 5.3% wrong at any depth
    broken = []
    for seed in range(100):
        rows = draw(410, seed)
        audit, others = rows[:400], rows[400:]
        order = [0, 1, *np.insert(audit, [100, 200, 300], others[:3])]
        results = (
            audited(truth, audit[:n], order=order[: n + k + 2], others=[0, 1, *others[:k]]).accept()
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


def test_later_labels_wait_for_the_next_look():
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
    assert f"{200 - len(easy)} audit rows are missing" in str(result)


def test_the_rows_that_remain_answer_for_the_errors_of_all():
    truth = (np.arange(N) % 14 != 5).astype(int)

    def is_broken(seed, n_deleted):
        """The audit was drawn from twice as many rows, of which the deleted ones were right."""
        rows = draw(100, seed)
        y, easy = np.r_[0, 1, np.full(N - 2, -1)], np.setdiff1d(np.flatnonzero(truth)[2:], rows)
        rows = np.append(rows, easy[:100])
        y[rows] = truth[rows]
        draws = [AuditDraw(rows, np.arange(N) > 1, 0, n_deleted)]
        result = Auditor(Ranker(), ROWS, y, draws=draws).accept()
        return np.sum(truth[result.rows] == 0) > 0.05 * len(result.rows)

    assert np.mean([is_broken(seed, 0) for seed in range(40)]) > 0.2
    assert np.mean([is_broken(seed, N) for seed in range(40)]) <= 0.1
