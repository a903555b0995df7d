"""Labeling runs on real data, with their refits, which the benchmarks of trust then judge."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
from common import draw_labeled
from semikernel.evaluation.reach import why_out_of_reach
from sklearn.base import BaseEstimator, ClassifierMixin
from suite import SETS, load_suite_set

import semikernel as sk
from semikernel.evaluation.baselines import answers_of, supervised_baselines
from semikernel.evaluation.held_out import hold_out

TABLES = [
    *("bank_marketing", "chile_vote", "diamonds_cut", "german_credit", "hotel_segment"),
    *("lending_club", "machine_failure", "midwest_survey", "mushroom", "student_dropout"),
]
TEXTS = ["ag_news", "banking77", "german_news", "sst2", "trec_questions"]
KINDS = {"tables": TABLES, "texts": TEXTS, "suite": SETS}
#: The constants of the intervals were chosen on every other set of each kind.
DEVELOPMENT = [name for names in KINDS.values() for name in names[::2]]
N_ROUNDS, N_AUDITED = 5, 60


class Ranker(ClassifierMixin, BaseEstimator):
    """Stands for a fitted model: it says 1, less surely with each row.

    Each label beyond the first two changes its ranking.
    """

    def fit(self, X, y):
        self.classes_, self.n_more_ = np.array([0, 1]), len(y) - 2
        return self

    def predict_proba(self, X):
        doubt = (X[:, 0] + 1000 * self.n_more_) % 6007 / 20_000
        return np.column_stack([doubt, 1 - doubt])


def load_any(folder, name):
    """X, and classes that are numbered from 0."""
    if name in SETS:
        return load_suite_set(folder, name)
    frame = pd.read_csv(folder / ("tables" if name in TABLES else "texts") / f"{name}.csv.gz")
    return frame.drop(columns="target"), pd.factorize(frame["target"], sort=True)[0]


def cached(options, key, compute):
    if options.cache is None:
        return compute()
    path = options.cache / f"{key.replace(':', '_')}.pickle"
    if not path.exists():
        path.write_bytes(pickle.dumps(compute()))
    return pickle.loads(path.read_bytes())


def labeled_loop(X, y, name, scheme, seed):
    """10 labels a class on the suite, and else 200 or, for banking77, 300; 20 a class by class."""
    n_classes, random = y.max() + 1, np.random.default_rng(seed)
    n = 10 * n_classes if name in SETS else 300 if n_classes > 20 else 200
    loop = sk.LabelingLoop(X, random_state=seed)
    if scheme == "suggested":
        for _ in range(N_ROUNDS):
            rows = loop.suggest(n // N_ROUNDS)
            loop.add_labels(rows, y[rows])
        return loop
    if scheme == "by class":
        each = 20 if name in TABLES else n // n_classes
        members = (random.permutation(np.flatnonzero(y == code)) for code in range(n_classes))
        rows = np.concatenate([own[: min(each, len(own) // 2)] for own in members])
    else:
        rows = draw_labeled(y, -(-n // n_classes), seed)
    loop.add_labels(rows, y[rows])
    if scheme == "audited":
        rows = loop.suggest(N_AUDITED, audit=True)
        loop.add_labels(rows, y[rows])
    return loop


def labeling_run(options, name, scheme, seed):
    """The refits of one run, the baselines' answers, and the truth."""

    def compute():
        X, y = load_any(options.data, name)
        loop = labeled_loop(X, y, name, scheme, seed)
        model, labels = loop.model, loop.labels
        held_out = hold_out(model, loop.index, labels.y, labels.origins, None, seed)
        task = held_out.task
        baselines = supervised_baselines(None, seed).items()
        return {
            "held_out": replace(held_out, task=replace(task, X=None, index=None, features=None)),
            "refusal": None if held_out.from_audit else why_out_of_reach(task),
            "answers": {name: answers_of(baseline, task) for name, baseline in baselines},
            "y": y,
        } | answers(loop, y)

    return cached(options, f"{name}-{scheme}-{seed}", compute)


def fitted_run(options, name, seed):
    """The answers of a fit on random labels, and the truth."""

    def compute():
        X, y = load_any(options.data, name)
        loop = labeled_loop(X, y, name, "random", seed)
        return answers(loop, y)

    return cached(options, f"{name}-fit-{seed}", compute)


def answers(loop, y):
    others = ~loop.labels.is_labeled
    return {
        "truth": y[others],
        "predicted": loop.model.transduction_[others].astype(int),
        "confidence": loop.model.label_distributions_[others].max(axis=1),
    }
