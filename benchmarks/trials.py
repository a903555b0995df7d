"""The development sets of the ablation, and the losses that each task is judged by.

A trial is the name of its group, and a function from an index of the rows to two losses. Each
loss has a floor under it, so that ratios of tiny ones do not decide.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import discovery
import finding
import numpy as np
import suite
import ways
import yardstick
from common import draw_labeled, keep_labels, load
from few_labels import BOOK
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, average_precision_score

import semikernel as sk
from semikernel.auto import find

#: Every variant is fitted on every set, so they are cut to so many rows.
N_ROWS = 1500
BIASED = ways.by_class, ways.segment, ways.keywords
SHAPES = {
    "moons": partial(make_moons, 1000, noise=0.08),
    "circles": partial(make_circles, 1000, noise=0.05, factor=0.5),
}
REAL = [(kind, name) for kind in ("tables", "texts") for name in ways.SETS["development"][kind]]
NUMBERS = [("numbers", name) for number, name in enumerate(suite.SETS) if number % 3 != 2]


class Task(NamedTuple):
    sets: list[tuple[str, str]]
    trials: Callable
    losses: list[str]


def rows_and_classes(options, kind, name, n_rows=N_ROWS):
    if kind == "shapes":
        return SHAPES[name](random_state=0)
    if kind == "noise":
        return np.random.default_rng(0).normal(size=(N_ROWS, int(name))), np.arange(N_ROWS) % 2
    if kind in ("numbers", "unseen class"):
        X, y = suite.load_suite_set(options.data, name)
        rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
        return X[rows], np.unique(y[rows], return_inverse=True)[1]
    if kind == "merged classes":  # so that each has several clusters
        X, y = rows_and_classes(options, "numbers", name, n_rows)
        return X, y % 2
    if kind == "book":
        X, y = load(options.data, f"book_{name}")
        return X, np.unique(y, return_inverse=True)[1]
    data = ways.read(options.data, name, n_rows)
    return data.X, data.y


def error_and_log_loss(y, labels, index):
    model = sk.SemiKernelClassifier(unlabeled=-1).fit(index, labels)
    probabilities = np.zeros((len(y), y.max() + 1))
    probabilities[:, model.classes_] = model.label_distributions_
    right = probabilities[np.arange(len(y)), y][labels < 0]
    error = suite.error(probabilities.argmax(axis=1), y, labels)
    return np.array([error + 1, -np.log(right + 0.002).mean() + 0.03])


def classifying(options, kind, name):
    """Random labels at two budgets; for tables and texts also one draw in two biased ways."""
    X, y = rows_and_classes(options, kind, name)
    seeds, biased = range(options.draws), []
    if kind == "book":
        with np.load(options.data / f"book_{name}.npz") as splits:
            drawn = [splits[f"labeled_{n}"][seed] for n in (10, 100) for seed in seeds]
    elif kind == "unseen class":
        drawn = [(rows := draw_labeled(y, 10, seed))[y[rows] != seed] for seed in seeds]
    elif kind in ("numbers", "shapes", "noise"):
        drawn = [draw_labeled(y, per_class, seed) for per_class in (3, 10) for seed in seeds]
    else:
        drawn = [ways.some_rows(y, n, np.random.default_rng(s)) for n in (50, 200) for s in seeds]
        biased = [way(ways.Data(name, X, y), np.random.default_rng(0)) for way in BIASED]
    labelings = [(kind, keep_labels(y, rows)) for rows in drawn]
    labelings += [("biased", labeling.labels) for labeling in filter(None, biased)]
    return X, [(group, partial(error_and_log_loss, y, labels)) for group, labels in labelings]


def many_labels(options, kind, name):
    """A fifth of 3,000 rows is labeled, and then two thirds."""
    X, y = rows_and_classes(options, kind, name, 3000)
    random = np.random.default_rng(0)
    drawn = {f"{n:,} labels": keep_labels(y, ways.some_rows(y, n, random)) for n in (600, 2000)}
    return X, [(group, partial(error_and_log_loss, y, labels)) for group, labels in drawn.items()]


def estimating(options, kind, name):
    """The share of intervals that miss, and the width of accuracy's. No figure is as wide as 1."""
    data = ways.Data(name, *rows_and_classes(options, kind, name))

    def losses(labeling, index):
        model = sk.SemiKernelClassifier(unlabeled=-1).fit(index, labeling.labels)
        estimate = sk.evaluation.estimate_accuracy(model, index, labeling.labels)
        found = yardstick.coverage(model, data, labeling, estimate)
        held = [found.get(figure, 1) for figure in ("accuracy", "recall", "precision", "count")]
        return np.array([1.1 - np.nanmean(held), found.get("width", 1)])

    names = "random", "by class", "segment", "hardest", "easiest", "keywords"
    drawn = {way: ways.WAYS[way](data, np.random.default_rng(0)) for way in names}
    return data.X, [(way, partial(losses, labeling)) for way, labeling in drawn.items() if labeling]


def suggesting(options, kind, name):
    """Two random labels a class, and then two rounds of 30 suggested rows."""
    X, y = rows_and_classes(options, kind, name)

    def losses(seed, index):
        labels = keep_labels(y, draw_labeled(y, 2, seed))
        for _ in range(2):
            rows = sk.suggest(index, labels, 30, unlabeled=-1)
            labels[rows] = y[rows]
        return error_and_log_loss(y, labels, index)

    return X, [(kind, partial(losses, seed)) for seed in range(options.draws)]


def ranking(options, kind, name):
    """One over the average precision, from 10 members; and with 100 other labeled rows too."""
    X, is_member = finding.rare_set(options.data, name)

    def losses(seed, index):
        members = finding.known_members(is_member, seed)
        others = np.random.default_rng(seed).choice(np.flatnonzero(~is_member), 100, False)
        precisions = []
        for known in members, np.append(members, others):
            rows = find(index, keep_labels(1 * is_member, known), 1, unlabeled=-1).rows
            precisions.append(average_precision_score(is_member[rows], -np.arange(len(rows))))
        return 1 / (np.array(precisions) + 0.02)

    return X, [(kind, partial(losses, seed)) for seed in range(options.draws)]


def clustering(options, kind, name):
    """What the adjusted Rand index lacks of 1, with the number of clusters given and chosen."""
    X, y = rows_and_classes(options, kind, name)

    def losses(index):
        models = (sk.SemiKernelClustering(count).fit(index) for count in (y.max() + 1, None))
        return 1.1 - np.array([adjusted_rand_score(y, model.labels_) for model in models])

    return X, [(kind, losses)]


TASKS = {
    "classifying": Task(
        [*REAL, *NUMBERS, *(("book", n) for n in BOOK), *(("shapes", n) for n in SHAPES)]
        + [("noise", n) for n in ("2", "10", "100")]
        + [("merged classes", n) for n in ("pendigits", "satimage", "usps", "letter")]
        + [("unseen class", n) for n in ("pendigits", "satimage", "usps")],
        classifying,
        ["Error", "Log loss"],
    ),
    "many_labels": Task(
        [pair for pair in REAL if pair[0] == "texts"]
        + [("numbers", n) for n in ("letter", "pendigits", "satimage", "usps")],
        many_labels,
        ["Error", "Log loss"],
    ),
    "estimating": Task(REAL, estimating, ["Misses", "Width"]),
    "suggesting": Task([*REAL, *NUMBERS[::2]], suggesting, ["Error", "Log loss"]),
    "ranking": Task(
        [("tables", name) for name in finding.TABLES["development"]]
        + [("thinned", name) for name in finding.THINNED["development"]],
        ranking,
        ["Members alone", "With other labels"],
    ),
    "clustering": Task(
        [("numbers", name) for name in discovery.SETS[::2]]
        + [("texts", f"texts/{name}") for name in discovery.TEXTS[:2]]
        + [("shapes", name) for name in SHAPES],
        clustering,
        ["Given k", "Chosen k"],
    ),
}
