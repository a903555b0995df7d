"""Data sets, and the ways in which people choose which of their rows to label."""

from dataclasses import dataclass
from functools import cache, cached_property
from zlib import crc32

import numpy as np
import pandas as pd
from common import keep_labels, load
from joblib import Memory
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from suite import error

import semikernel as sk
from semikernel.auto import RowIndex, find

MAX_ROWS, MIN_CLASS_ROWS, N_LEVELS = 3000, 12, 30
#: Every third table of `tables/`, all of `more_tables/`, and a third of the other sets are kept
#: for confirmation: no choice rests on them.
SETS = {
    "development": {
        "tables": [
            *("tables/bank_marketing", "tables/chile_vote", "tables/german_credit"),
            *("tables/hotel_segment", "tables/machine_failure", "tables/midwest_survey"),
            *("tables/student_dropout", "adult", "regression/abalone", "regression/bike_sharing"),
        ],
        "numbers": ["satimage", "pendigits", "magic", "gas_drift"],
        "texts": ["texts/ag_news", "texts/trec_questions", "texts/banking77", "sms_spam"],
    },
    "confirmation": {
        "tables": [
            *("tables/diamonds_cut", "tables/lending_club", "tables/mushroom"),
            *("more_tables/contraceptive_method", "more_tables/credit_status"),
            "more_tables/wage_education",
        ],
        "numbers": ["segment", "spambase"],
        "texts": ["texts/german_news", "texts/sst2"],
    },
}
TARGETS = {"adult": "income", "sms_spam": "label"}
#: A measured number becomes three uneven classes, cut at these quantiles.
CUTS = [0, 0.6, 0.9, 1]


@dataclass
class Data:
    """Rows, and their classes numbered from 0."""

    name: str
    X: pd.DataFrame | np.ndarray
    y: np.ndarray

    @property
    def is_text(self):
        return self.X.shape[1] == 1

    @cached_property
    def index(self):
        return RowIndex(self.X)

    @cached_property
    def features(self):
        """For the peer: medians in gaps, indicators of the commonest levels, TF-IDF of words."""
        if self.is_text:
            return TfidfVectorizer(min_df=3).fit_transform(self.X.iloc[:, 0]).toarray()
        frame, parts = pd.DataFrame(self.X), []
        for _, column in frame.items():
            if pd.api.types.is_numeric_dtype(column):
                parts.append(column.fillna(column.median()))
            else:
                parts += [column == level for level in column.value_counts().index[:N_LEVELS]]
        return np.column_stack(parts).astype(np.float32)

    def forest(self, rows, labels=None):
        labels = self.y if labels is None else labels
        return RandomForestClassifier(100, random_state=0).fit(self.features[rows], labels[rows])


@cache
def read(folder, name, max_rows=MAX_ROWS):
    if (folder / f"{name}.csv.gz").exists():
        X = pd.read_csv(folder / f"{name}.csv.gz")
        y = X.pop(TARGETS.get(name, "target"))
        y = pd.qcut(y, CUTS, labels=False) if name.startswith("regression/") else y
        X, y = X[:max_rows], y.to_numpy()[:max_rows]
    else:  # these are often sorted by class
        X, y = load(folder, name)
        rows = np.random.default_rng(0).permutation(len(y))[:max_rows]
        X, y = X[rows], y[rows]
    _, y, sizes = np.unique(y, return_inverse=True, return_counts=True)
    is_kept = sizes[y] >= MIN_CLASS_ROWS
    X = X[is_kept].reset_index(drop=True) if isinstance(X, pd.DataFrame) else X[is_kept]
    return Data(name.split("/")[-1], X, np.unique(y[is_kept], return_inverse=True)[1])


@dataclass
class Labeling:
    """The labels, with -1 for none; and how the rows were chosen, where that is on record."""

    labels: np.ndarray
    origins: np.ndarray | None = None
    #: What the same labeler would say of every row, where that is not the truth.
    beliefs: np.ndarray | None = None

    @property
    def rows(self):
        return np.flatnonzero(self.labels >= 0)


def some_rows(y, n, random):
    """One row of each class, and then random ones up to `n`."""
    first = [random.choice(np.flatnonzero(y == label)) for label in np.unique(y)]
    others = np.setdiff1d(np.arange(len(y)), first)
    return np.append(first, random.choice(others, max(n - len(first), 0), False)).astype(int)


def at_random(data, random):
    return Labeling(keep_labels(data.y, some_rows(data.y, 200, random)))


def by_class(data, random):
    n = min(20, np.bincount(data.y).min() // 2)
    rows = [random.choice(np.flatnonzero(data.y == c), n, False) for c in np.unique(data.y)]
    return Labeling(keep_labels(data.y, np.concatenate(rows)))


def segment(data, random):
    """60 at random, and 300 from the fifth at the purer end of the most important column."""
    if data.is_text:
        return None
    column = data.features[:, data.forest(slice(None)).feature_importances_.argmax()]
    order = np.lexsort((random.random(len(column)), column))
    ends = order[: len(order) // 5], order[-(len(order) // 5) :]
    purer = max(ends, key=lambda rows: np.bincount(data.y[rows]).max())
    rows = np.append(some_rows(data.y, 60, random), random.permutation(purer)[:300])
    return Labeling(keep_labels(data.y, rows))


def by_margin(data, random, sign):
    rows = some_rows(data.y, 40, random)
    for _ in range(4):
        second, best = np.sort(data.forest(rows).predict_proba(data.features))[:, -2:].T
        margins = sign * (best - second)
        margins[rows] = np.inf
        rows = np.append(rows, margins.argsort(kind="stable")[:40])
    return Labeling(keep_labels(data.y, rows))


def hardest(data, random):
    return by_margin(data, random, 1)


def easiest(data, random):
    return by_margin(data, random, -1)


def queue(data, random):
    """Ten members of the rarest class, then five times the first 20 rows that `find` ranks."""
    rare = np.bincount(data.y).argmin()
    if data.y.max() > 10:  # most classes would have no label
        return None
    rows = random.choice(np.flatnonzero(data.y == rare), 10, False)
    origins = np.full(len(data.y), "searched")
    origins[rows] = "given"
    for _ in range(5):
        found = find(data.index, keep_labels(data.y, rows), rare, origins=origins, unlabeled=-1)
        rows = np.append(rows, found[:20])
    return Labeling(keep_labels(data.y, rows), origins)


def keywords(data, random):
    """Up to 300 texts get the class of a word that they hold: each class's two most telling."""
    if not data.is_text:
        return None
    has_word, members = data.features > 0, np.eye(data.y.max() + 1)[data.y]
    precisions = members.T @ has_word / (has_word.sum(axis=0) + 20)
    votes = has_word[:, np.argsort(-precisions, axis=1)[:, :2]].any(axis=2)
    rows = random.permutation(np.flatnonzero(votes.sum(axis=1) == 1))[:300]
    return Labeling(keep_labels(votes.argmax(axis=1), rows))


def wrong(data, random):
    """200 random labels from someone who names a random other class 15% of the time."""
    n, n_classes = len(data.y), data.y.max() + 1
    beliefs = (data.y + (random.random(n) < 0.15) * random.integers(1, n_classes, n)) % n_classes
    return Labeling(keep_labels(beliefs, some_rows(beliefs, 200, random)), beliefs=beliefs)


def suggested(data, random):
    """Five rounds of 40 from `suggest`, starting from none."""
    labels, origins = np.full(len(data.y), -1), np.full(len(data.y), "suggested")
    index = RowIndex(data.X, random_state=int(random.integers(1000)))
    for _ in range(5):
        model = None
        if len(np.unique(labels)) > 2:
            model = sk.SemiKernelClassifier(unlabeled=-1).fit(index, labels, origins=origins)
        rows = sk.suggest(index, labels, 40, model=model, unlabeled=-1)
        labels[rows] = data.y[rows]
    return Labeling(labels, origins)


def audited(data, random):
    """The easiest rows, and then an audit of 100."""
    labels, origins = easiest(data, random).labels, np.full(len(data.y), "given")
    rows = random.choice(np.flatnonzero(labels < 0), 100, False)
    labels[rows], origins[rows] = data.y[rows], "audit"
    return Labeling(labels, origins)


def searched(data, random):
    """60 at random, and then a search brings up half the rows of one class, or 200."""
    labels, origins = (
        keep_labels(data.y, some_rows(data.y, 60, random)),
        np.full(len(data.y), "searched"),
    )
    origins[labels >= 0] = "given"
    is_member = data.y == random.integers(data.y.max() + 1)
    contrasts = data.features[is_member].mean(axis=0) - data.features.mean(axis=0)
    column = data.features[:, np.argmax(contrasts / (data.features.std(axis=0) + 1e-9))]
    members = np.flatnonzero(is_member & (labels < 0))
    hits = members[np.argsort(-column[members], kind="stable")][: min(len(members) // 2, 200)]
    labels[hits] = data.y[hits]
    return Labeling(labels, origins)


WAYS = {
    "random": at_random,
    "by class": by_class,
    "segment": segment,
    "hardest": hardest,
    "easiest": easiest,
    "queue": queue,
    "keywords": keywords,
    "15% wrong": wrong,
    "suggested": suggested,
    "searched": searched,
    "audited": audited,
}
#: After the name of a way, this means the same labels without their origins.
UNRECORDED = ", unrecorded"
ALL_WAYS = [*WAYS, *(way + UNRECORDED for way in ("queue", "suggested"))]


def draw(folder, name, way, number, cache=None):
    """One draw of labels, and the error of a forest on them; None if the way does not suit.

    `cache` is a folder that keeps them, so that two versions of the code get the same labels.
    """
    drawn = Memory(cache, verbose=0).cache(_draw)(
        folder, name, way.removesuffix(UNRECORDED), number
    )
    return drawn and (Labeling(drawn[0].labels) if way.endswith(UNRECORDED) else drawn[0], drawn[1])


def _draw(folder, name, way, number):
    data = read(folder, name)
    labeling = WAYS[way](data, np.random.default_rng([number, crc32(name.encode())]))
    if labeling is None or len(np.unique(labeling.labels[labeling.rows])) < 2:
        return None
    predicted = data.forest(labeling.rows, labeling.labels).predict(data.features)
    return labeling, error(predicted, data.y, labeling.labels)
