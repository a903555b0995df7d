"""Telling a column that is written another way from one whose rows are just other rows.

A filtered file, a short one and drift must all pass. So each test asks for a mark that only a
new spelling leaves: new names in the place of the old. `outline.py` does the same for numbers.
"""

import calendar
import re
from collections import Counter
from collections.abc import Collection

from semikernel.core.errors import InputError

#: So many rows without one known level are no accident.
MIN_ROWS = 10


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
    twins = {new: old for new in common for old in absent[::-1] if _may_spell(new, old)}
    if sum(fitted.values()) > 0.9 and sum(unseen[new] for new in twins) >= n / 5:
        new, old = next(iter(twins.items()))
        return f"it has {new!r} where it had {old!r}"
    # Next month, or the next batch number, is new too, but has the pattern of the old.
    patterns = set(map(pattern, fitted))
    strange = [level for level in common if pattern(level) not in patterns]
    n_expected = sum(1 - (1 - share) ** n for share in fitted.values())
    is_replaced = unseen.total() >= 0.9 * n and len(strange) >= max(2, 0.7 * n_expected)
    if is_closed and n >= MIN_ROWS and is_replaced and absent:
        return f"it has values such as {strange[0]!r} where it had such as {absent[0]!r}"
    return None


def _may_spell(new: str, old: str) -> bool:
    """Whether one is the other with its spaces and hyphens changed, or cut short: M for Male."""
    short, long = sorted(
        (re.sub(r"(?<=\w)[ _./-]+(?=\w)|\.$", "", t.lower()) for t in (new, old)), key=len
    )
    if short == long or not (short.isalpha() and long.isalpha()):
        return short == long
    letters = iter(long)
    is_cut = short[0] == long[0] and all(letter in letters for letter in short)
    return is_cut and len(short) <= 4 and len(long) >= len(short) + 1 + (len(short) > 1)


def pattern(level: str) -> str:
    """What the levels of a series share: "w0" for W12, and "@ 0" for May 2024."""
    text = re.sub(r"[a-z]+", lambda word: "@" if _is_calendar(word[0]) else word[0], level.lower())
    return re.sub(r"\d+", "0", text)


def _is_calendar(word: str) -> bool:
    names = (*calendar.month_name[1:], *calendar.day_name)
    return len(word) >= 3 and any(name.lower().startswith(word) for name in names)
