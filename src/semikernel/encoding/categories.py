"""Encoders of a column of levels: one-hot for a few, and a code word each for many."""

from collections import Counter
from hashlib import blake2b
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.rows import sample_rows
from semikernel.core.types import Array
from semikernel.encoding.cells import ANSWERS, Cells, cast_numbers
from semikernel.encoding.changes import MIN_ROWS, ColumnChangedError, pattern, respelling
from semikernel.encoding.columns import Column
from semikernel.encoding.levels import common_levels, digests, level_codes, level_counts, spellings
from semikernel.encoding.units import Reading

#: Features that a stream keeps for the levels that are yet to come.
SPARE_LEVELS = 8
#: With more rare levels than this, new ones are to be expected and are not checked.
MAX_RARE_LEVELS = 5000
#: Signs in a code word. The cosine of two different words is then about 0.125.
CODE_LENGTH = 64
#: Codes of more patterns than this follow no rule that new ones could break.
MAX_PATTERNS = 10


class CategoryColumn(Column, tag="encoding.CategoryColumn"):
    """One-hot levels, a gap being one of them. Rare and unseen levels share the last feature.

    Attributes
    ----------
    shares_ : list of float
        The share of the rows at each of `levels_`. Empty where new rows are not to be checked.
    rare_ : ndarray
        The `digests` of the pooled levels.
    is_closed_ : bool
        Whether the first half of the rows had all levels, and hardly any is rare.
    """

    kind = "category"
    group_kind = "categories"
    _stored: ClassVar[tuple[str, ...]] = (
        *("levels_", "pools_", "n_spare_", "shares_", "rare_", "is_closed_"),
    )

    def fit(self, values: Cells) -> Self:
        counts = level_counts(values)
        # Gaps go first however they are spelled, so that the features keep their order.
        self.levels_ = sorted(common_levels(counts), key=lambda k: (k not in ("", *ANSWERS), k))
        rare = sorted(set(counts).difference(self.levels_))
        self.pools_, self.n_spare_ = bool(rare), 0
        is_checked = len(rare) <= MAX_RARE_LEVELS
        self.rare_ = digests(rare if is_checked else [])
        self.shares_ = [counts[level] / len(values) for level in self.levels_ if is_checked]
        n_early = len(level_counts(values[: (len(values) + 1) // 2]))
        self.is_closed_ = sum(self.shares_) > 0.95 and n_early >= len(self.levels_)
        return self

    def leave_room(self) -> None:
        self.pools_, self.n_spare_ = True, SPARE_LEVELS

    def follow(self, values: Cells) -> None:
        if self.n_spare_:
            texts = spellings(values)[0].to_pylist()
            unseen = [
                t.lower() for t, code in zip(texts, self._codes(texts), strict=True) if code < 0
            ]
            new = list(dict.fromkeys(unseen))[: self.n_spare_]
            self.levels_, self.n_spare_ = self.levels_ + new, self.n_spare_ - len(new)

    def check(self, cells: Cells, values: Cells) -> None:
        found, positions = spellings(values)
        texts, counts = found.to_pylist(), np.bincount(positions)
        codes = self._codes(texts)
        is_filled = np.array([text.lower() not in ("", *ANSWERS) for text in texts], dtype=bool)
        is_unseen = (codes < 0) & is_filled & ~np.isin(digests(texts), self.rare_)
        if not (self.shares_ and is_unseen.any()):
            return
        unseen = Counter({texts[i]: int(counts[i]) for i in np.flatnonzero(is_unseen)})
        fitted = {k: share for k, share in zip(self.levels_, self.shares_, strict=False) if k}
        total = 1 - sum(self.shares_) + sum(fitted.values()) or 1
        fitted = {level: share / total for level, share in fitted.items()}
        known = {self.levels_[code] for code in codes if code >= 0}
        if change := respelling(fitted, unseen, known, counts[is_filled].sum(), self.is_closed_):
            raise ColumnChangedError(self.name, change)

    def encode(self, values: Cells) -> Array:
        found, positions = spellings(values)
        codes = self._codes(found.to_pylist())
        codes[codes < 0] = len(self.levels_) + self.n_spare_
        return (codes[:, None] == np.arange(self.width))[positions]

    def known(self, values: Cells, features: Array) -> Array:
        return features[:, np.flatnonzero([level != "" for level in self.levels_])].sum(axis=1)

    @property
    def width(self) -> int:
        width = len(self.levels_) + self.n_spare_ + self.pools_
        return width if width > 1 else 0

    def features(self) -> list[str]:
        levels = [f"{self.name}={level}" for level in self.levels_]
        spare = [f"{self.name} (spare {number + 1})" for number in range(self.n_spare_)]
        return [*levels, *spare, f"{self.name} (other)"][: self.width]

    def _codes(self, texts: list[str]) -> Array:
        return level_codes(texts, self.levels_, self.rare_)


class NumberLevels(CategoryColumn, tag="encoding.NumberLevels"):
    """The levels of a column that is also read as numbers, which check its new rows."""

    def check(self, cells: Cells, values: Cells) -> None:
        pass


class UnitLevels(NumberLevels, tag="encoding.UnitLevels"):
    """What stands beside the numbers of a column or in their place: <, kg among g, "refused"."""

    def __init__(self, name: str, usual: str = "") -> None:
        self.name = name
        self.usual = usual

    def parse(self, cells: Cells) -> Cells:
        if cast_numbers(cells) is not None:  # bare numbers, as in most of a wide stream's columns
            return pa.repeat(pa.scalar("", pa.large_string()), len(cells))
        reading = Reading.of(cells)
        units = np.where(reading.units == self.usual, "", reading.units)
        return pa.array(units, pa.large_string()).take(reading.positions)


class CodeColumn(Column, tag="encoding.CodeColumn"):
    """Levels that are too many for a feature each. Each gets a row of signs from its hash.

    Equal levels then have equal rows, and any two others lie about equally far apart.
    """

    kind = "category"
    group_kind = "vector"
    _stored = ("keeps_zeros_", "patterns_")

    def fit(self, values: Cells) -> Self:
        found = spellings(values)[0]
        # Spreadsheets drop leading zeros, so these count only where they tell two codes apart.
        self.keeps_zeros_ = len(_without_zeros(found).unique()) < len(found.unique())
        patterns = {pattern(text) for text in sample_rows(found.to_pylist(), 1000)}
        self.patterns_ = sorted(patterns) if len(patterns) <= MAX_PATTERNS else []
        return self

    def check(self, cells: Cells, values: Cells) -> None:
        texts = [text for text in sample_rows(spellings(values)[0].to_pylist(), 200) if text]
        is_strange = [pattern(text) not in self.patterns_ for text in texts]
        if self.patterns_ and len(texts) >= MIN_ROWS and all(is_strange):
            raise ColumnChangedError(self.name, f"it had no code like {texts[0]!r}")

    def encode(self, values: Cells) -> Array:
        found, positions = spellings(values)
        found = found if self.keeps_zeros_ else _without_zeros(found)
        texts = [text.lower().encode() for text in found.to_pylist()]
        hashes = b"".join(blake2b(text, digest_size=CODE_LENGTH // 8).digest() for text in texts)
        bits = np.unpackbits(np.frombuffer(hashes, np.uint8)).reshape(-1, CODE_LENGTH)
        words = (2 * bits.astype(np.float32) - 1) / np.float32(CODE_LENGTH**0.5)
        words[[not text for text in texts]] = 0
        return words[positions]

    @property
    def width(self) -> int:
        return CODE_LENGTH


def _without_zeros(texts: Cells) -> Cells:
    return pc.replace_substring_regex(texts, r"^0+(\d+)$", r"\1")
