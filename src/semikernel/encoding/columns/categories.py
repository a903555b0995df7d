"""Encoders of a column of levels: one-hot for a few, and a code word each for many.

The functions at the end settle which cells are the same level, and which only look alike.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from typing import ClassVar, Self
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells import (
    MAYBE_LEVELS,
    MISSING,
    Cells,
    Quantities,
    cast_numbers,
    distinct,
    is_among,
    tidy,
    to_numbers,
    to_text,
    trimmed,
)
from semikernel.core.rows import sample_rows
from semikernel.core.types import Array
from semikernel.encoding.columns.base import ColumnEncoder
from semikernel.encoding.columns.checks import MIN_ROWS, ColumnChangedError, pattern, respelling
from semikernel.encoding.kinds import ColumnKind

#: The most levels that get a feature each.
MAX_LEVELS = 100
#: A level is pooled with the other rare ones below this share of the rows.
MIN_LEVEL_SHARE = 0.002
#: Case tells codes of up to this length apart, such as Aa and AA, if each spelling is frequent.
MAX_CASED_LENGTH, MIN_CASED_SHARE, MIN_CASED_COUNT = 3, 0.2, 5
#: Unseen levels are ordinary in a column whose rare ones fill more than this share of the rows.
MAX_RARE_SHARE = 0.05
#: Features that a stream keeps for the levels that are yet to come.
SPARE_LEVELS = 8
#: With more rare levels than this, new ones are to be expected and are not checked.
MAX_RARE_LEVELS = 5000
#: Signs in a code word. The cosine of two different words is then about 0.125.
CODE_LENGTH = 64
#: Codes of more patterns than this follow no rule that new ones could break.
MAX_PATTERNS = 10


class CategoryColumn(ColumnEncoder, tag="encoding.CategoryColumn"):
    """One-hot levels, a gap being one of them. Rare and unseen levels share the last feature.

    Attributes
    ----------
    shares_ : list of float
        The share of the rows at each of `levels_`. Empty where new rows are not to be checked.
    rare_ : ndarray
        Hashes of the pooled levels.
    is_closed_ : bool
        Whether the first half of the rows had all levels, and hardly any is rare.
    """

    kind = ColumnKind.CATEGORY
    group_kind = "categories"
    _stored: ClassVar[tuple[str, ...]] = (
        *("levels_", "pools_", "n_spare_", "shares_", "rare_", "is_closed_"),
    )

    def fit(self, values: Cells) -> Self:
        counts = level_counts(values)
        # Gaps go first however they are spelled, so that the features keep their order.
        self.levels_ = sorted(
            common_levels(counts), key=lambda k: (k not in ("", *MAYBE_LEVELS), k)
        )
        rare = sorted(set(counts).difference(self.levels_))
        self.pools_, self.n_spare_ = bool(rare), 0
        is_checked = len(rare) <= MAX_RARE_LEVELS
        self.rare_ = _digests(rare if is_checked else [])
        self.shares_ = [counts[level] / len(values) for level in self.levels_ if is_checked]
        n_early = len(level_counts(values[: (len(values) + 1) // 2]))
        self.is_closed_ = sum(self.shares_) > 0.95 and n_early >= len(self.levels_)
        return self

    def leave_room(self) -> None:
        self.pools_, self.n_spare_ = True, SPARE_LEVELS

    def follow(self, values: Cells) -> None:
        if self.n_spare_:
            texts = spellings(values)[0].to_pylist()
            unseen = [texts[at].lower() for at in np.flatnonzero(self._codes(texts) < 0)]
            new = list(dict.fromkeys(unseen))[: self.n_spare_]
            self.levels_, self.n_spare_ = self.levels_ + new, self.n_spare_ - len(new)

    def check(self, cells: Cells, values: Cells) -> None:
        found, positions = spellings(values)
        texts, counts = found.to_pylist(), np.bincount(positions)
        codes = self._codes(texts)
        is_filled = np.array(
            [text.lower() not in ("", *MAYBE_LEVELS) for text in texts], dtype=bool
        )
        is_unseen = is_filled & self._is_new(texts, codes)
        if not (self.shares_ and is_unseen.any()):
            return
        unseen = Counter({texts[i]: int(counts[i]) for i in np.flatnonzero(is_unseen)})
        fitted = {k: share for k, share in zip(self.levels_, self.shares_, strict=False) if k}
        total = 1 - sum(self.shares_) + sum(fitted.values()) or 1
        fitted = {level: share / total for level, share in fitted.items()}
        known = {self.levels_[code] for code in codes if code >= 0}
        if change := respelling(fitted, unseen, known, counts[is_filled].sum(), self.is_closed_):
            raise ColumnChangedError(self.name, change)

    def unseen(self, cells: Cells) -> Array | None:
        if self.pools_ and sum(self.shares_) <= 1 - MAX_RARE_SHARE:
            return None
        found, positions = spellings(cells)
        texts = found.to_pylist()
        return self._is_new(texts, self._codes(texts))[positions]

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
        """The position of each text among the levels, or -1.

        A text that the fit never saw may be a level as another program writes it: 7 for 007, TRUE
        for yes, a blank for NA. It counts as that level if there is only one such.
        """
        known = {level: code for code, level in enumerate(self.levels_)}
        codes = np.array([known.get(text, known.get(text.lower(), -1)) for text in texts], int)
        new = np.flatnonzero(self._is_new(texts, codes))
        if len(new) and self.levels_:
            keys = loose_keys(pa.array(self.levels_, pa.string()))
            n_alike = Counter(keys)
            loose = {key: code for code, key in enumerate(keys) if n_alike[key] == 1}
            new_keys = loose_keys(pa.array([texts[at] for at in new], pa.string()))
            for at, key in zip(new, new_keys, strict=True):
                is_answer = texts[at] and not key  # "unknown" may be a blank, but is not "none"
                codes[at] = known.get("", -1) if is_answer else loose.get(key, -1)
        return codes

    def _is_new(self, texts: list[str], codes: Array) -> Array:
        """Which texts are neither one of the levels nor one of the rare ones that were pooled."""
        is_new = codes < 0
        is_new[is_new] = ~np.isin(
            _digests([texts[at] for at in np.flatnonzero(is_new)]), self.rare_
        )
        return is_new


class NumberLevels(CategoryColumn, tag="encoding.NumberLevels"):
    """The levels of a column that is also read as numbers, which check its new rows."""

    def check(self, cells: Cells, values: Cells) -> None:
        pass

    def unseen(self, cells: Cells) -> None:
        return None


class UnitLevels(NumberLevels, tag="encoding.UnitLevels"):
    """What stands beside the numbers of a column or in their place: <, kg among g, "refused"."""

    def __init__(self, name: str, usual: str = "") -> None:
        self.name = name
        self.usual = usual

    def parse(self, cells: Cells) -> Cells:
        if cast_numbers(cells) is not None:  # bare numbers, as in most of a wide stream's columns
            return pa.repeat(pa.scalar("", pa.large_string()), len(cells))
        quantities = Quantities.of(cells)
        units = np.where(quantities.units == self.usual, "", quantities.units)
        return pa.array(units, pa.large_string()).take(quantities.positions)


class WordLevels(NumberLevels, tag="encoding.DateWords"):
    """The `words` that stand in the place of dates or durations, such as "ongoing"."""

    def __init__(self, name: str, words: Sequence[str] = ()) -> None:
        self.name = name
        self.words = words

    def parse(self, cells: Cells) -> Cells:
        text = tidy(cells)
        return pc.if_else(is_among(text, self.words), text, None)


class CodeColumn(ColumnEncoder, tag="encoding.CodeColumn"):
    """Levels that are too many for a feature each. Each gets a row of signs from its hash.

    Equal levels then have equal rows, and any two others lie about equally far apart.
    """

    kind = ColumnKind.CATEGORY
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


def spellings(cells: Cells) -> tuple[pa.Array, Array]:
    """The distinct cells, with single spaces, 3 for 3.0 and "" for gaps; and their positions."""
    values, positions = distinct(to_text(cells))
    text = trimmed(values).fill_null("")
    if pc.any(pc.match_substring_regex(text, r"\s\s|[^\S ]|\.0$")).as_py():
        text = pc.replace_substring_regex(text, r"\s+", " ")
        text = pc.replace_substring_regex(text, r"^(-?\d+)\.0$", r"\1")
    is_blank = is_among(pc.utf8_lower(text), MISSING - MAYBE_LEVELS)
    return pc.if_else(is_blank, "", text), positions


def level_counts(cells: Cells) -> Counter[str]:
    """The cells of each level. Levels are in lower case, unless case is what tells them apart."""
    found, positions = spellings(cells)
    written: Counter[str] = Counter()
    for text, count in zip(found.to_pylist(), np.bincount(positions).tolist(), strict=True):
        written[text] += count
    alike = defaultdict(list)
    for text in written:
        alike[text.lower()].append(text)
    counts: Counter[str] = Counter()
    for level, texts in alike.items():
        counts[level] = total = sum(written[text] for text in texts)
        if len(level) <= MAX_CASED_LENGTH and len(texts) > 1:
            least = max(MIN_CASED_SHARE * total, MIN_CASED_COUNT)
            if len(frequent := [text for text in texts if written[text] >= least]) > 1:
                for text in frequent:
                    counts[level] -= written[text]
                    counts[text] += written[text]
    return +counts


def common_levels(counts: Counter[str]) -> list[str]:
    least = max(2, MIN_LEVEL_SHARE * counts.total())
    common = [level for level, count in counts.items() if count >= least]
    return sorted(common, key=lambda level: (-counts[level], level))[:MAX_LEVELS]


def loose_keys(values: Cells) -> list[str]:
    """What values share if they differ only in case, spaces or a number's spelling; "" for gaps."""
    numbers = to_numbers(to_text(values))
    return [
        f"{number + 0.0:.15g}" if abs(number) < 1e15 else " ".join((text or "").split())
        for text, number in zip(tidy(values).to_pylist(), numbers.tolist(), strict=True)
    ]


def _digests(texts: list[str]) -> Array:
    """A number for each text, whatever its case. A model holds these in place of rare texts."""
    return np.array([crc32(text.lower().encode()) for text in texts], dtype=np.uint32)
