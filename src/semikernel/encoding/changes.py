"""Telling a column that is written another way from one whose rows are just other rows.

A filtered file, a short one and drift must all pass. So each test asks for a mark that only a
new spelling leaves: new names in the place of the old. `outline.py` does the same for numbers.
"""

import calendar
import re
from collections import Counter
from collections.abc import Collection

from semikernel.core.errors import InputError
from semikernel.encoding.cells import ANSWERS

#: So many rows without one known level are no accident.
MIN_ROWS = 10
#: The most letters of a code for a word, such as USA.
_MAX_CODE = 3


class ColumnChangedError(InputError):
    """Takes the column's name, and how it has changed."""

    def __str__(self) -> str:
        return (
            f"Column {self.args[0]!r} is not written as it was in the fit: {self.args[1]}. Write "
            "it as before, or fit again. If the change is real, pass `check_columns=False`."
        )


def respelling(
    fitted: dict[str, float], unseen: Counter[str], found: Collection[str], n: int, is_closed: bool
) -> str | None:
    """How the levels differ, if `unseen` ones have taken the place of `fitted` ones.

    Parameters
    ----------
    fitted
        The share of each level among the filled cells.
    found, n
        The fitted levels among the new cells, and the number of cells that are filled.
    is_closed
        Whether the fit had met all levels early on, so that new ones come as a surprise.
    """
    absent = sorted((level for level in fitted if level not in found), key=lambda k: -fitted[k])
    common = [level for level, _ in unseen.most_common(len(fitted) + 1)]
    # Next month, or the next batch number, is new too, but has the pattern of the old.
    patterns = set(map(pattern, fitted))
    strange = [level for level in common if pattern(level) not in patterns]
    twins = {new: old for new in common for old in absent[::-1] if _may_spell(new, old, fitted)}
    if is_closed and len(absent) < len(fitted):
        twins |= _in_the_place_of(fitted, absent, {new: unseen[new] for new in strange}, n)
    if sum(fitted.values()) > 0.9 and sum(unseen[new] for new in twins) >= n / 5:
        new, old = next(iter(twins.items()))
        return f"it has {new!r} where it had {old!r}"
    n_expected = sum(1 - (1 - share) ** n for share in fitted.values())
    is_replaced = unseen.total() >= 0.9 * n and len(strange) >= max(2, 0.7 * n_expected)
    if is_closed and n >= MIN_ROWS and is_replaced and absent:
        return f"it has values such as {strange[0]!r} where it had such as {absent[0]!r}"
    return None


def _may_spell(new: str, old: str, levels: Collection[str]) -> bool:
    """Whether one is the other with its spaces and hyphens changed, or cut short: M for Male.

    Iran is in Ireland by chance. So a cut must turn a column of words into codes, or back.
    """
    new, old = (re.sub(r"(?<=\w)[ _./-]+(?=\w)|\.$", "", text.lower()) for text in (new, old))
    if new == old or not (new.isalpha() and old.isalpha()):
        return new == old
    short, long = sorted((new, old), key=len)
    letters = iter(long)
    is_cut = short[0] == long[0] and all(letter in letters for letter in short)
    lengths = [len(level) for level in levels if level not in ANSWERS] or [len(old)]
    is_new_style = not min(lengths) <= len(new) <= max(lengths) + 1
    are_codes = len(new) <= _MAX_CODE if new == short else max(lengths) <= _MAX_CODE
    return is_cut and is_new_style and are_codes and len(long) > len(short) + (len(short) > 1)


def _in_the_place_of(
    fitted: dict[str, float], absent: list[str], unseen: dict[str, int], n: int
) -> dict[str, str]:
    """New levels with the initial and the share of one that is gone: Man for Male."""
    expected = {old: n * fitted[old] for old in absent if n * fitted[old] >= MIN_ROWS}
    return {
        new: old
        for new, count in unseen.items()
        for old, usual in expected.items()
        if new[0].lower() == old[0].lower() and 2 / 3 < count / usual < 3 / 2
    }


def pattern(level: str) -> str:
    """What the levels of a series share: "w0" for W12, and "@ 0" for May 2024."""
    text = re.sub(r"[a-z]+", lambda word: "@" if _is_calendar(word[0]) else word[0], level.lower())
    return re.sub(r"\d+", "0", text)


def _is_calendar(word: str) -> bool:
    names = (*calendar.month_name[1:], *calendar.day_name)
    return len(word) >= 3 and any(name.lower().startswith(word) for name in names)
