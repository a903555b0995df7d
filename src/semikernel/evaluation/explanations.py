"""Why a model says what it says: the columns and words that count, and the nearest labeled rows.

All but the words of a class come from asking the model about altered rows, so they hold for
whatever is inside it.
"""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from scipy.special import logit
from sklearn.ensemble import ExtraTreesClassifier

from semikernel.auto.out_of_core import for_chunks
from semikernel.cells import Cells, to_text
from semikernel.core.errors import InputError
from semikernel.core.rows import dense, draw_seed, n_rows, sample_indices, take
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.encoding import TableEncoder
from semikernel.encoding.columns import TextColumn
from semikernel.encoding.frames import listing, named_columns
from semikernel.targets import ClassTarget

#: Altered rows that the model is asked about, for the overall reasons and for one row's.
OVERALL_BUDGET, ROW_BUDGET = 2400, 1000
#: The most rows whose cells are swapped in, for each column.
MAX_DONORS = 200
#: Of more columns than this, the likeliest to count are tried.
MAX_COLUMNS = 30
#: Rows from which those are told, and from which the words of a class are.
SCREENING_ROWS, TEXT_ROWS = 1000, 5000
N_NEIGHBORS, N_WORDS = 5, 8

WORD = re.compile(r"\w+(?:['’]\w+)*")
#: Only the start of a longer text is searched.
MAX_CHARACTERS = 3000
#: A word is taken to stand in so many average rows as well, so that a rare one claims little.
PRIOR_ROWS = 5
#: How much a word's frequency counts beside how sure a sign it is. At 0.5, "the" would lead.
FREQUENCY_POWER = 0.25
#: Words of one text that are left out in turn.
MAX_TRIED_WORDS = 40


class Neighbor(NamedTuple):
    row: int
    label: Any
    distance: float


@dataclass(frozen=True)
class Explanation:
    """Why one row has this `probability` of the class `label`.

    Attributes
    ----------
    columns : dict
        What each column adds to the probability of an average row, `baseline`, largest first.
    words : dict
        By how much the log odds would fall without each word, largest first.
    neighbors : list of Neighbor
        The nearest labeled rows, in the model's metric.
    """

    row: int
    label: Any
    probability: float
    baseline: float
    columns: dict[str, float]
    words: dict[str, float]
    neighbors: list[Neighbor]


class ClassWords:
    """How much each word raises each class's probability, over `texts`."""

    def __init__(self, texts: Sequence[str], probabilities: Array) -> None:
        found = [_words_in(text) for text in texts]
        codes, self.words = pd.factorize(pd.Index([word for words in found for word in words]))
        starts = np.cumsum([0, *map(len, found)])
        has = sp.csr_array((np.ones(len(codes)), codes, starts), (len(texts), len(self.words)))
        self._has, self._excess = has.T, probabilities - probabilities.mean(axis=0)
        counts = np.bincount(codes, minlength=len(self.words))
        self._weights = (counts > 1) * counts**FREQUENCY_POWER / (counts + PRIOR_ROWS)

    def scores(self, code: int) -> Array:
        return self._weights * (self._has @ self._excess[:, code])

    def best(self, code: int, n: int) -> list[str]:
        scores = self.scores(code)
        best = np.argsort(-scores, kind="stable")[:n]
        return self.words[best[scores[best] > 0]].tolist()

    def worth_trying(self, text: str, code: int) -> list[str]:
        """The words of a text; of a long one, those that say most for or against a class."""
        words = _words_in(text)
        scores = np.append(np.abs(self.scores(code)), 0)[self.words.get_indexer(words)]
        return [words[i] for i in np.argsort(-scores, kind="stable")[:MAX_TRIED_WORDS]]


class Reasons:
    """What counts for a classifier that was fitted on X and y. Each part is computed on first use.

    The columns of an array are called "x0", "x1" and so on.

    Examples
    --------
    >>> from semikernel import SemiKernelClassifier
    >>> X = np.random.default_rng(0).normal(size=(400, 3))
    >>> y = np.where(np.arange(400) < 60, X[:, 2] > 0, -1)
    >>> reasons = Reasons(SemiKernelClassifier().fit(X, y), X, y)
    >>> next(iter(reasons.columns))
    'x2'
    """

    def __init__(self, model: Any, X: Rows, y: Any, random_state: Seed = 0) -> None:
        self.model, self.X, self.y = model, X, y
        self.seed, self._target = draw_seed(random_state), ClassTarget(model.classes_)
        self._encoder = getattr(model, "encoder_", None)
        self._text_names = text_columns(self._encoder)
        if self._encoder is None:
            self.X = sp.csr_array(X) if sp.issparse(X) else np.asarray(X)

    @cached_property
    def columns(self) -> dict[str, float]:
        """Each column's share of the effect on the probabilities, largest first.

        The effect is how far they move when the column's cell is taken from another row.
        """
        if len(self._names) == 1:
            return {self._names[0]: 1.0}
        tried, random = self._tried(), np.random.default_rng(self.seed)
        predicted = self._target.decode(self.model.label_distributions_)
        weights = np.bincount(predicted)[predicted] ** -0.5  # a rare class has its reasons too
        size = min(OVERALL_BUDGET // (len(tried) + 1), MAX_DONORS)
        rows, donors = random.choice(len(weights), (2, size), p=weights / weights.sum())
        is_swapped = np.vstack([np.zeros(len(tried), bool), np.eye(len(tried), dtype=bool)])
        masks = np.zeros((len(is_swapped), size, len(self._names)), bool)
        masks[:, :, tried] = is_swapped[:, None]
        before, *after = self._ask(rows, donors, masks)
        effects = np.abs(np.array(after) - before).sum(axis=(1, 2))
        return _by_size(self._names[tried], effects / (effects.sum() or 1))

    @cached_property
    def words(self) -> dict[Any, list[str]]:
        """For each class, the words that most go with it in the text columns, if there are any."""
        if not self._text_names:
            return {}
        classes = self.model.classes_.tolist()
        return {label: self._class_words.best(code, N_WORDS) for code, label in enumerate(classes)}

    def explain(self, row: int, label: Any = None) -> Explanation:
        """The reasons for one row's likeliest class, or for the class `label`."""
        classes, n = self.model.classes_.tolist(), n_rows(self.X)
        if not isinstance(row, int | np.integer) or not 0 <= row < n:
            raise InputError(f"A row is a position from 0 to {n - 1:,}; got {row!r}.")
        if label is not None and label not in classes:
            raise InputError(f"No row is labeled {label!r}. The classes are {listing(classes)}.")
        own = self._predict(self._cells(np.array([row])))[0]
        code = int(own.argmax()) if label is None else classes.index(label)
        baseline, columns = self._shapley_values(row, code)
        words = self._word_effects(row, code) if self._text_names else {}
        return Explanation(
            int(row), classes[code], float(own[code]), baseline, columns, words, self.neighbors(row)
        )

    def neighbors(self, row: int, n: int = N_NEIGHBORS) -> list[Neighbor]:
        """The labeled rows that are nearest to a row, without that row itself."""
        labeled, labels, points = self._labeled
        distances = np.linalg.norm(
            points - self.model.project(take(self.X, np.array([row]))), axis=1
        )
        order = np.argsort(distances, kind="stable")
        return [
            Neighbor(int(labeled[i]), labels[i], float(distances[i]))
            for i in order[labeled[order] != row][:n]
        ]

    @cached_property
    def _names(self) -> Array:
        if self._encoder:
            return np.array(list(self._encoder.kinds_), object)
        return np.array([f"x{j}" for j in range(self.model.n_features_in_)], object)

    @cached_property
    def _labeled(self) -> tuple[Array, list[Any], Array]:
        codes = self.model.label_encoder_.encode(self.y)
        rows = np.flatnonzero(self._target.is_labeled(codes))
        labels = self._target.labels(codes[rows]).tolist()
        return rows, labels, self.model.project(take(self.X, rows))

    @cached_property
    def _class_words(self) -> ClassWords:
        rows = sample_indices(n_rows(self.X), TEXT_ROWS, self.seed)
        texts = joined_texts(self._cells(rows), self._text_names)
        return ClassWords(texts, self.model.label_distributions_[rows])

    @cached_property
    def _screening(self) -> Array:
        """A rough importance of each column, from trees that imitate the model."""
        rows = sample_indices(n_rows(self.X), SCREENING_ROWS, self.seed)
        matrix = take(self.X, rows)
        matrix = self._encoder.transform(matrix) if self._encoder else matrix
        trees = ExtraTreesClassifier(20, class_weight="balanced", random_state=self.seed)
        with warnings.catch_warnings(action="ignore"):  # of many classes with few rows
            trees.fit(matrix, self._target.decode(self.model.label_distributions_[rows]))
        if not self._encoder:
            return trees.feature_importances_
        positions = {name: j for j, name in enumerate(self._names)}
        sources = [positions[name] for name in self._encoder.sources_]
        return np.bincount(sources, trees.feature_importances_, len(self._names))

    def _tried(self, row: int | None = None) -> Array:
        if len(self._names) <= MAX_COLUMNS:
            return np.arange(len(self._names))
        importances = self._screening
        if row is not None and sp.issparse(self.X):  # what a sparse row has counts first
            importances = importances + (dense(self._cells(np.array([row])))[0] != 0)
        return np.argsort(-importances, kind="stable")[:MAX_COLUMNS]

    def _shapley_values(self, row: int, code: int) -> tuple[float, dict[str, float]]:
        """Turn other rows into this one a column at a time, in random orders; average the steps.

        The columns that are not tried change together, in a step of their own.
        """
        if len(self._names) == 1:
            baseline = float(self.model.label_distributions_[:, code].mean())
            own = self._predict(self._cells(np.array([row])))[0, code]
            return baseline, {self._names[0]: float(own - baseline)}
        tried, random = self._tried(row), np.random.default_rng(self.seed)
        n_steps = min(len(tried) + 1, len(self._names))
        size = min(ROW_BUDGET // (n_steps + 1), MAX_DONORS)
        # Evenly spaced in probability, a few donors have the mean of all rows.
        order = np.argsort(self.model.label_distributions_[:, code], kind="stable")
        donors = order[((np.arange(size) + 0.5) / size * len(order)).astype(int)]
        turns = random.permuted(np.tile(np.arange(n_steps), (size, 1)), axis=1)
        steps = np.full(len(self._names), n_steps - 1)
        steps[tried] = np.arange(len(tried))
        masks = turns[:, steps] >= np.arange(n_steps + 1)[:, None, None]
        path = self._ask(np.full(size, row), donors, masks)[:, :, code]
        gains = np.take_along_axis(np.diff(path, axis=0).T, turns, axis=1).mean(axis=0)
        return float(path[0].mean()), _by_size(self._names[tried], gains[: len(tried)])

    def _word_effects(self, row: int, code: int) -> dict[str, float]:
        cells = self._cells(np.array([row]))
        words = self._class_words.worth_trying(joined_texts(cells, self._text_names)[0], code)
        copies = {name: column.take([0] * (len(words) + 1)) for name, column in cells.items()}
        for name in self._text_names:
            text = to_text(cells[name])[0].as_py() or ""
            copies[name] = pa.array([text, *(_without_word(text, word) for word in words)])
        odds = logit(self._predict(copies)[:, code].astype(float).clip(1e-9, 1 - 1e-9))
        return dict(list(_by_size(words, odds[0] - odds[1:]).items())[:N_WORDS])

    def _ask(self, rows: Array, donors: Array, masks: Array) -> Array:
        """Probabilities for each mask's version of `rows`: where it is set, with donors' cells."""
        n_versions, n, _ = masks.shape
        own, masks = np.tile(np.arange(n), n_versions), masks.reshape(n_versions * n, -1)
        cells = self._cells(np.concatenate([rows, donors]))
        if self._encoder:
            altered = {
                name: cells[name].take(own + n * mask)
                for name, mask in zip(self._names, masks.T, strict=True)
            }
        elif sp.issparse(cells):
            altered = sp.csr_array(cells[own] + (cells[own + n] - cells[own]).multiply(masks))
        else:
            altered = np.where(masks, cells[own + n], cells[own])
        return self._predict(altered).reshape(n_versions, n, -1)

    def _cells(self, rows: Array) -> Any:
        """Some rows: of a table, as named columns."""
        taken = take(self.X, rows)
        return named_columns(taken) if self._encoder else taken

    def _predict(self, cells: Mapping[str, Cells] | Matrix) -> Array:
        model = for_chunks(self.model)  # copies of one row would look like a changed table
        with warnings.catch_warnings(action="ignore"):  # they would be about rows that we made up
            return model.predict_proba(pa.table(cells) if self._encoder else cells)


def text_columns(encoder: TableEncoder | None) -> list[str]:
    columns = encoder.encoders_ if encoder else []
    return [column.name for column in columns if isinstance(column, TextColumn)]


def joined_texts(cells: Mapping[str, Cells], names: list[str]) -> list[str]:
    """For each row, its cells in the columns `names` as one text."""
    columns = [to_text(cells[name]).fill_null("").to_pylist() for name in names]
    return [" ".join(texts) for texts in zip(*columns, strict=True)]


def _words_in(text: str) -> list[str]:
    """The different words of a text, in lower case."""
    return list(dict.fromkeys(word.lower() for word in WORD.findall(text[:MAX_CHARACTERS])))


def _without_word(text: str, word: str) -> str:
    return WORD.sub(lambda found: "" if found[0].lower() == word else found[0], text)


def _by_size(names: Any, values: Array) -> dict[str, float]:
    return {names[j]: float(values[j]) for j in np.argsort(-np.abs(values), kind="stable")}
