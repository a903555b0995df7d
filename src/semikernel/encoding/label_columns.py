"""Columns that hold labels, in a table whose target nobody has named."""

import re
from collections.abc import Mapping
from typing import Any

import pyarrow.compute as pc

from semikernel.encoding.cells import Cells, is_opaque, tidy, to_text
from semikernel.encoding.frames import named_columns
from semikernel.encoding.inference import sample_cells

_LABEL_NAME = re.compile(
    r"(?i)((true|gold|class)[\W_]?)?(labels?|class|target|intent|cluster)([\W_]?(id|name))?"
    r"|(ground[\W_]?)?truth|y[\W_]true"
)
#: A column that is being labeled is at most this full.
MAX_FILLED = 0.5


def likely_label_columns(X: Any, typed: Mapping[str, Any]) -> list[str]:
    """The columns of classes that are named as labels are, or else the one that is mostly blank.

    Columns that are `typed` already are passed over, and some column is always left.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"size": range(20), "kind": [*"abab", *[None] * 16]})
    >>> likely_label_columns(table, {})
    ['kind']
    """
    used = {name: c for name, c in named_columns(X).items() if typed.get(name) != "ignore"}
    free = {name: c for name, c in used.items() if name not in typed and not is_opaque(c)}
    found = [name for name in free if _LABEL_NAME.fullmatch(name) and _has_classes(free[name])]
    if not found:
        blank = [name for name, cells in free.items() if _is_mostly_blank(cells)]
        found = blank if len(blank) == 1 and _has_classes(free[blank[0]]) else []
    return found if len(found) < len(used) else []


def _is_mostly_blank(cells: Cells) -> bool:
    n_filled = len(cells) - cells.null_count
    return 0 < n_filled <= MAX_FILLED * len(cells)


def _has_classes(cells: Cells) -> bool:
    """Whether there are several values, which repeat and are no fractions."""
    texts = tidy(to_text(sample_cells(cells.drop_null()))).drop_null()
    has_fractions = pc.any(pc.match_substring_regex(texts, r"^-?\d*[.,]\d*[1-9]\d*$")).as_py()
    return 2 <= len(texts.unique()) <= len(texts) / 2 and not has_fractions
