"""Columns of dates and times."""

import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from semikernel.core.errors import InputError
from semikernel.core.rows import sample_rows
from semikernel.core.types import Array
from semikernel.encoding.categories import NumberLevels
from semikernel.encoding.cells import (
    DATE,
    TIME,
    Cells,
    distinct,
    is_text,
    matches,
    tidy,
    to_numbers,
    to_text,
)
from semikernel.encoding.changes import ColumnChangedError
from semikernel.encoding.columns import Column, NumberColumn
from semikernel.encoding.levels import common_levels

CYCLES = {1: "day", 7: "week", 365.25: "year"}
#: A spreadsheet may show a date as a count of days; these are the years 1954 to 2091.
SERIAL_DATE, _SERIAL_1970 = r"^[2-6]\d{4}(\.\d+)?$", 25569
_DAY_AND_MONTH = (
    r"^(?:[a-z]{3,9},? )?(?P<first>\d\d?)(?P<mark>[./-])(?P<second>\d\d?)[./-]"
    r"(?P<year>\d{4}|\d\d)(?P<rest>\D.*|)$"
)
#: Up to this share of the dates that show an order may show the other one, as typing mistakes.
MAX_STRAY_SHARE = 0.05
#: So many different dates against an order that the user gave mean that the file has changed.
MIN_AGAINST_GIVEN = 5


class Order(NamedTuple):
    """How many different dates begin with the day, with the month, or with either."""

    n_day_first: int
    n_month_first: int
    n_either: int

    @classmethod
    def of(cls, cells: Cells) -> Self:
        if not is_text(cells) and not pa.types.is_dictionary(cells.type):
            return cls(0, 0, 0)
        if _cast_days(cells) is not None:
            return cls(0, 0, 0)
        parts = pc.extract_regex(tidy(distinct(cells)[0]), _DAY_AND_MONTH).drop_null()
        first, second, is_dotted = _numbers(parts)
        is_day, is_month = (
            (first > 12) | (is_dotted & (second <= 12)),
            (second > 12) & (first <= 12),
        )
        dates = 100 * first + second
        masks = is_day, is_month, ~is_day & ~is_month & (first != second)
        return cls(*(len(np.unique(dates[mask])) for mask in masks))

    @property
    def day_first(self) -> bool | None:
        """None if the dates do not tell, or contradict each other."""
        fewer, more = sorted(self[:2])
        return self.n_day_first == more if fewer < MAX_STRAY_SHARE * more else None


class DateColumn(NumberColumn, tag="encoding.DateColumn"):
    """Days since 1970, and the place on each cycle (day, week, year) that the dates go round.

    `day_first` settles dates such as 01/02/2024. It is None if the fit had no need of it.
    `words` may stand in the place of a date without being a mistake.
    """

    kind = "date"
    _stored = ("periods_",)

    def __init__(
        self,
        name: str,
        day_first: bool | None = None,
        is_given: bool = False,
        words: Sequence[str] = (),
    ) -> None:
        self.name = name
        self.day_first = day_first
        self.is_given = is_given
        self.words = words

    def parse(self, cells: Cells) -> Array:
        return super().parse(cells.cast(pa.float64()) if pa.types.is_float32(cells.type) else cells)

    def _read(self, cells: Cells) -> Array:
        day_first = self.day_first
        if day_first is None:
            order = Order.of(cells)
            if (day_first := order.day_first) is None and order.n_either:
                example = tidy(cells).filter(matches(tidy(cells), _DAY_AND_MONTH))[0].as_py()
                raise InputError(
                    f"Column {self.name!r} has dates such as {example!r}, which may begin with "
                    "the day or the month. Write them as 2024-01-31, or fit with the column's "
                    "type set to date-dmy or date-mdy."
                )
        days = to_days(cells, bool(day_first), dots_decide=not self.is_given)
        if (is_unread := np.isnan(days)).any():
            text = tidy(cells.filter(is_unread))
            is_word = pc.is_in(text, pa.array(self.words, text.type))
            is_unread[is_unread] = pc.and_not(text.is_valid(), is_word).to_numpy(False)
            self._report_unread(cells, is_unread)
        return days

    def _content(self) -> str:
        return "dates"

    def fit(self, values: Array) -> Self:
        super().fit(values)
        self.outline_ = None  # later dates are what new rows have
        days = sample_rows(values[~np.isnan(values)], 10_000)
        self.periods_ = [
            period
            for period in CYCLES
            if self.varies_ and np.ptp(days) > 2 * period and np.ptp(days % period) > period / 4
        ]
        return self

    def follow(self, values: Array) -> None:
        pass

    def check(self, cells: Cells | None, values: Array) -> None:
        if self.day_first is None:
            return
        order = Order.of(cells)
        n_against = order.n_month_first if self.day_first else order.n_day_first
        is_turned = order.day_first == (not self.day_first) and order.n_either
        if is_turned and n_against >= (MIN_AGAINST_GIVEN if self.is_given else 1):
            now, before = ("month", "day") if self.day_first else ("day", "month")
            raise ColumnChangedError(self.name, f"its dates begin with the {now}, not the {before}")

    def encode(self, values: Array) -> Array:
        days = super().encode(values).astype(np.float64)
        angles = 2 * np.pi * days / self.periods_ if self.periods_ else days[:, :0]
        return np.hstack([days, np.sin(angles), np.cos(angles)])

    @property
    def width(self) -> int:
        return super().width + 2 * len(self.periods_)

    def features(self) -> list[str]:
        cycles = [CYCLES[period] for period in self.periods_]
        waves = [f"{self.name} ({wave} of {cycle})" for wave in ("sin", "cos") for cycle in cycles]
        return [self.name, *waves]

    def _stand_in_limits(self, ordered: Array) -> tuple[float, float]:
        return -np.inf, np.inf


class DateWords(NumberLevels, tag="encoding.DateWords"):
    """The `words` that stand in the place of dates, such as "ongoing"."""

    def __init__(self, name: str, words: Sequence[str] = ()) -> None:
        self.name = name
        self.words = words

    def parse(self, cells: Cells) -> Cells:
        text = tidy(cells)
        return pc.if_else(pc.is_in(text, pa.array(self.words, text.type)), text, None)


def date_encoders(name: str, kind: str, cells: Cells) -> list[Column]:
    """The encoders for the type "date", "date-dmy" or "date-mdy"."""
    order, words = Order.of(cells), _frequent_words(cells)
    if kind != "date" and order.day_first == (kind == "date-mdy"):
        warnings.warn(
            f"Column {name!r} is read as {kind}, but some of its dates fit only the other order. "
            "Those are read that way.",
            stacklevel=2,
        )
    day_first = order.day_first if kind == "date" else kind == "date-dmy"
    dates = DateColumn(name, day_first, kind != "date", words)
    return [dates, DateWords(name, words)] if words else [dates]


def _frequent_words(cells: Cells) -> list[str]:
    if not is_text(cells) or _cast_days(cells) is not None:
        return []
    words = tidy(cells.filter(~matches(cells, r"\d"))).drop_null()
    return sorted(common_levels(Counter(words.to_pylist())))


def to_days(cells: Cells, day_first: bool, dots_decide: bool = True) -> Array:
    """Days since 1970, with NaN for gaps and for text that is no date.

    `day_first` settles the cells that fit both orders. If `dots_decide`, 01.02.2024 is not one.
    """
    if (days := _cast_days(cells)) is not None:
        return days
    values, positions = distinct(to_text(cells))
    text = tidy(values)
    days = to_numbers(pc.if_else(matches(text, SERIAL_DATE), text, None)) - _SERIAL_1970
    text = _year_first(pc.if_else(matches(text, DATE), text, None), day_first, dots_decide)
    text = pc.utf8_upper(pc.replace_substring_regex(text, rf"^({TIME})$", r"1970-01-01 \1"))
    left = pd.Series(text.to_numpy(zero_copy_only=False)).dropna()
    # No cell can be read in two ways now. The last way reads anything, but a cell at a time.
    for way in ("ISO8601", "guess", "mixed"):
        if len(left) and (form := guess_datetime_format(left.iloc[0]) if way == "guess" else way):
            dates = pd.to_datetime(left, format=form, errors="coerce", utc=True)
            days[left.index] = (dates - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)
            left = left[dates.isna()]
    return days[positions]


def _cast_days(cells: Cells) -> Array | None:
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if is_text(cells) or pa.types.is_temporal(cells.type):
            cells.slice(0, 32).cast(pa.timestamp("us"), safe=False)
            times = cells.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
            return (times - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return None


def _year_first(text: Cells, day_first: bool, dots_decide: bool) -> Cells:
    """31/01/24 as 2024-01-31. As in POSIX, the years 69 to 99 are those of the last century."""
    parts = pc.extract_regex(text, _DAY_AND_MONTH)
    first, second, is_dotted = _numbers(parts)
    is_day = (first > 12) | ((second <= 12) & (day_first | (is_dotted & dots_decide)))
    one, _, two, year, rest = (pc.struct_field(parts, [index]) for index in range(5))
    for short, full in [(r"^(69|[7-9]\d)$", r"19\1"), (r"^(\d\d)$", r"20\1")]:
        year = pc.replace_substring_regex(year, short, full)
    month, day = pc.if_else(is_day, two, one), pc.if_else(is_day, one, two)
    day = pc.binary_join_element_wise(day, rest, pa.scalar("", text.type))
    return pc.coalesce(
        pc.binary_join_element_wise(year, month, day, pa.scalar("-", text.type)), text
    )


def _numbers(parts: Cells) -> tuple[Array, Array, Array]:
    """The first and second number of each date, and whether dots part them."""
    first, second = (to_numbers(pc.struct_field(parts, name)) for name in ("first", "second"))
    return first, second, matches(pc.struct_field(parts, "mark"), r"\.")
