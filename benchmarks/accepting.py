"""How much does an audit accept, does its guarantee hold, and does its forecast come true?"""

import warnings

import numpy as np
import pandas as pd
from common import draw_labeled, keep_labels, print_table, run
from sklearn.base import BaseEstimator, ClassifierMixin
from suite import load_suite_set

import semikernel as sk
from semikernel.auto import RowIndex
from semikernel.evaluation import AuditDraw, Auditor

SETS = [
    *("segment", "satimage", "pendigits", "optdigits", "letter", "spambase", "shuttle"),
    *("gas_drift", "isolet1", "mfeat:fac", "usps", "coil20", "mnist"),
]
MAX_ERROR = 0.05
#: The worst case has so many rows, and its audit is read at these sizes.
N_ROWS, SIZES = 6000, [100, 200, 300, 400, 600, 1000]


def accepting(options):
    """10 labels a class, a forecast, and then uniform audits."""
    runs = pd.DataFrame(
        {"set": name} | outcome
        for name in options.sets
        for seed in range(options.seeds)
        for outcome in audits(options, name, seed)
    )
    if options.runs:
        runs.to_csv(options.runs, index=False)
    runs["none"] = runs["accepted"] == 0
    runs["in range"] = runs["accepted"].between(runs["low"], runs["high"])
    columns = ["accepted", "none", "broken", "lowest error", "lowest broken"]
    columns += ["forecast", "in range", "warned"]
    means = runs.groupby("set", sort=False)[columns].mean()
    print_table(["set", *columns], [*means.itertuples(), ("mean", *means.mean())])
    print()
    parts = runs.groupby("warned")[["accepted", "none", "forecast", "forecast of none"]]
    means = parts.mean().assign(audits=parts.size())
    print_table(["warned", *means], means.itertuples())


def audits(options, name, seed):
    X, y = load_suite_set(options.data, name)
    model, index = sk.SemiKernelClassifier(random_state=seed), RowIndex(X, None, seed)
    labeled, random = draw_labeled(y, 10, seed), np.random.default_rng([seed, 1])
    among = keep_labels(y, labeled) == -1
    forecast = Auditor(model, index, keep_labels(y, labeled)).forecast(MAX_ERROR, n=options.size)
    for _ in range(options.audits):
        rows = random.choice(np.flatnonzero(among), options.size, replace=False)
        known = keep_labels(y, np.append(labeled, rows))
        auditor = Auditor(model, index, known, draws=[AuditDraw(rows, among)])
        result = auditor.accept(MAX_ERROR)
        yield {
            "accepted": result.share,
            "broken": is_broken(result, y),
            "lowest error": result.lowest_error,
            "lowest broken": is_broken(auditor.accept(result.lowest_error or MAX_ERROR), y),
            "forecast": forecast.share,
            "low": forecast.low,
            "high": forecast.high,
            "forecast of none": forecast.chance_of_none,
            "warned": forecast.warning is not None,
        }


def is_broken(result, truth):
    return np.sum(result.labels != truth[result.rows]) > result.max_error * len(result.rows)


class Ranker(ClassifierMixin, BaseEstimator):
    """Says 1, less surely with each row. Each label shifts its ranking by `shift` rows.

    A row that it knows to be wrong goes last, so any leak of the audit's labels breaks the bound.
    """

    def __init__(self, shift=0):
        self.shift = shift

    def fit(self, X, y):
        self.classes_, self.start_, self.wrong_ = np.array([0, 1]), self.shift * len(y), X[y == 0]
        return self

    def predict_proba(self, X):
        doubt = np.where(np.isin(X, self.wrong_), N_ROWS, (X + self.start_) % N_ROWS) / (3 * N_ROWS)
        return np.hstack([doubt, 1 - doubt])


def guarantee(options):
    """The worst case: every depth errs a little too often. Every look up to 1,000 rows."""
    is_wrong = np.diff(np.floor(0.0505 * np.arange(N_ROWS + 1) + 0.99)) > 0

    def row(name, shift):
        outcomes = [growing_audit(1 - is_wrong, shift, seed) for seed in range(options.trials)]
        return name, options.trials, *np.mean(outcomes, axis=0)

    cases = {"one ranking": 0, "a new ranking at each fit": 1000}
    header = ["", "audits", "broken at any look", "at any look and any of 3 bounds"]
    print_table(header, (row(*case) for case in cases.items()))


def growing_audit(truth, shift, seed):
    """Whether the bound of 5% is ever broken, and whether that or a neighboring one is."""
    drawn = 2 + np.random.default_rng(seed).permutation(N_ROWS - 2)
    X, order, broken = np.arange(N_ROWS)[:, None], [0, 1], []
    for look, (start, size) in enumerate(zip([0, *SIZES], SIZES, strict=False)):
        order += [drawn[-1 - look], *drawn[start:size]]
        y = keep_labels(truth, order)
        auditor = Auditor(Ranker(shift), X, y, audit=drawn[:size], order=order)
        broken.append([is_broken(auditor.accept(e), truth) for e in (MAX_ERROR, 0.03, 0.04)])
    return np.any(broken, axis=0)[0], np.any(broken)


def configure(parser):
    parser.add_argument("--sets", type=lambda text: text.split(","), default=SETS)
    parser.add_argument("--seeds", type=int, default=5, help="draws of the labels")
    parser.add_argument("--audits", type=int, default=2, help="audits for each draw")
    parser.add_argument("--size", type=int, default=200, help="rows in an audit")
    parser.add_argument("--runs", help="a CSV file for the outcome of each audit")
    parser.add_argument("--trials", type=int, default=1000, help="audits of the worst case")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(__doc__, accepting, guarantee, configure=configure)
