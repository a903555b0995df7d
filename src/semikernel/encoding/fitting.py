"""From a column of a table to its fitted encoders: one, or two where it can be read two ways."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.fences import is_stand_in, stand_in_limits
from semikernel.core.rows import sample_indices
from semikernel.encoding.categories import CategoryColumn, CodeColumn, NumberLevels, UnitLevels
from semikernel.encoding.cells import (
    Cells,
    is_text,
    matches,
    tidy,
    to_keys,
    to_numbers,
)
from semikernel.encoding.codes import may_be_codes
from semikernel.encoding.columns import Column, NumberColumn
from semikernel.encoding.dates import date_encoders
from semikernel.encoding.inference import (
    CODE,
    FEW_LEVELS,
    decimal_mark,
    kind_of,
    plain_numbers,
    pooled_share,
    repeats_enough,
    sample_cells,
    usual_unit,
)
from semikernel.encoding.levels import common_levels, level_counts
from semikernel.encoding.text import TextColumn
from semikernel.encoding.units import Reading
from semikernel.encoding.vectors import VectorColumn, embedding_columns

#: Where one-hot features would pool more of the cells than this, they get a second encoder.
MAX_POOLED_SHARE = 0.15


def fit_column(
    name: str, cells: Cells, kind: Any, tries_codes: bool, is_stream: bool
) -> dict[Column, Any] | str:
    """The fitted encoders, each with its parsed values; or the reason to set the column aside.

    `kind` is a type, an embedder or None. For the rest see `_choose` and `Column.leave_room`.
    """
    if kind is None or isinstance(kind, str):
        chosen = _choose(name, cells, kind, tries_codes)
    else:
        chosen = [(encoder, cells) for encoder in embedding_columns(name, kind)]
    if isinstance(chosen, str):
        return chosen
    fitted = {encoder: encoder.parse(own) for encoder, own in chosen}
    for encoder, values in fitted.items():
        encoder.fit(values)
    if is_stream:
        first = chosen[0][0]
        if type(first) is NumberColumn and not first.width and len(fitted) == 1:
            # Nothing shows yet what the column will hold, so it may be numbers or words.
            first.units, words = None, UnitLevels(name, (first.units or [""])[0])
            fitted[words] = words.parse(cells)
            words.fit(fitted[words])
        for encoder in fitted:
            encoder.leave_room()
    return {e: values for e, values in fitted.items() if e.width or e.marks_gaps_} or "constant"


def _choose(
    name: str, cells: Cells, kind: str | None, tries_codes: bool
) -> list[tuple[Column, Cells]] | str:
    """The encoders of a column, each with the cells to give it; or the reason to set it aside.

    A given `kind` is taken as it is. An inferred one may get a second reading: numbers that
    `may_be_codes`, if `tries_codes`, and levels that are words.
    """
    is_given = kind is not None
    numbers = plain_numbers(cells) if kind in (None, "number") else None
    kind = kind or kind_of(name, cells, numbers)
    encoders: list[Column]
    if kind == "number":
        encoders = [NumberColumn(name)] if numbers is not None else _written_numbers(name, cells)
        if not is_given and tries_codes and len(encoders) == 1:
            encoders += _as_codes(name, cells, numbers)
        first = encoders[0], cells if numbers is None else numbers
        return [first, *((encoder, cells) for encoder in encoders[1:])]
    if kind == "category":
        encoders = _levels(CategoryColumn(name), cells, may_be_words=not is_given)
    elif kind.startswith("date"):
        encoders = date_encoders(name, kind, cells)
    elif kind in ("text", "vector"):
        encoders = [TextColumn(name) if kind == "text" else VectorColumn(name)]
    else:
        return "ignored" if kind == "ignore" else kind
    return [(encoder, cells) for encoder in encoders]


def _written_numbers(name: str, cells: Cells) -> list[Column]:
    """Numbers with their decimal mark and units, and the levels of all else that the cells say."""
    decimal = decimal_mark(cells)
    reading = Reading.of(cells, decimal)
    usual, counts = usual_unit(reading.unit_counts(of_numbers=True)), reading.unit_counts()
    others = Counter({unit: n for unit, n in counts.items() if unit not in ("", usual)})
    frequent = [unit for unit, count in others.most_common(FEW_LEVELS) if count > 1]
    number = NumberColumn(name, decimal, [usual, *sorted(frequent)])
    return [number, UnitLevels(name, usual)] if frequent else [number]


def _as_codes(name: str, cells: Cells, numbers: Cells | None) -> list[Column]:
    read = cells if numbers is None else numbers
    if (to_numbers(read[:200]) % 1 > 0).any():
        are_levels = is_text(cells) and _differ_in_spelling(cells)
    else:
        sample = np.sort(to_numbers(read.take(sample_indices(len(read), 20_000, 0))))
        sample = sample[~np.isnan(sample)]
        are_levels = may_be_codes(name, sample[~is_stand_in(sample, *stand_in_limits(sample))])
    return _levels(NumberLevels(name), cells, may_be_words=False) if are_levels else []


def _differ_in_spelling(cells: Cells) -> bool:
    """Whether few levels have equal numbers among them, as the sections 1.1 and 1.10 do."""
    if len(pc.unique(cells[:1000])) > 200:
        return False
    levels = common_levels(level_counts(sample_cells(cells)))
    keys = [key for key in to_keys(pa.array(levels, pa.string())) if key]
    return len(set(keys)) < len(keys)


def _levels(one_hot: CategoryColumn, cells: Cells, may_be_words: bool) -> list[Column]:
    """One-hot features, and another encoder if those would leave many cells alike."""
    sample = sample_cells(cells.drop_null())
    counts = level_counts(sample)
    if (pooled := pooled_share(counts)) <= MAX_POOLED_SHARE or len(counts) <= FEW_LEVELS:
        return [one_hot]
    if may_be_words and matches(tidy(sample).drop_null(), CODE).mean() < 0.5:
        return [one_hot, TextColumn(one_hot.name)]
    if not repeats_enough(cells):
        return [one_hot]
    return [one_hot, CodeColumn(one_hot.name)] if pooled < 1 / 2 else [CodeColumn(one_hot.name)]
