"""The levels of a column: which cells are the same, and which only look alike."""

from collections import Counter, defaultdict
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.types import Array
from semikernel.encoding.cells import ANSWERS, GAPS, Cells, distinct, to_keys, to_text, trimmed

MAX_LEVELS = 100
#: A level is pooled with the other rare ones below this share of the rows.
MIN_LEVEL_SHARE = 0.002
#: Case tells codes of up to this length apart, such as Aa and AA, if each spelling is frequent.
MAX_CASED_LENGTH, MIN_CASED_SHARE, MIN_CASED_COUNT = 3, 0.2, 5

_BLANKS = GAPS.filter(pc.invert(pc.is_in(GAPS, pa.array(ANSWERS))))


def spellings(cells: Cells) -> tuple[pa.Array, Array]:
    """The distinct cells, with single spaces, 3 for 3.0 and "" for gaps; and their positions."""
    values, positions = distinct(to_text(cells))
    text = trimmed(values).fill_null("")
    if pc.any(pc.match_substring_regex(text, r"\s\s|[^\S ]|\.0$")).as_py():
        text = pc.replace_substring_regex(text, r"\s+", " ")
        text = pc.replace_substring_regex(text, r"^(-?\d+)\.0$", r"\1")
    return pc.if_else(pc.is_in(pc.utf8_lower(text), _BLANKS), "", text), positions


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


def level_codes(texts: list[str], levels: list[str], rare: Array) -> Array:
    """The position of each text among `levels`, or -1.

    A text that the fit never saw may be a level as another program writes it: 7 for 007, TRUE for
    yes, a blank for NA. It counts as that level if there is only one such.
    """
    known = {level: code for code, level in enumerate(levels)}
    codes = np.array([known.get(text, known.get(text.lower(), -1)) for text in texts], dtype=int)
    others = np.flatnonzero(codes < 0)
    others = others[~np.isin(digests([texts[i] for i in others]), rare)]
    if len(others) and levels:
        keys = to_keys(pa.array([*levels, *(texts[i] for i in others)], pa.string()))
        n_alike = Counter(keys[: len(levels)])
        loose = {key: code for code, key in enumerate(keys[: len(levels)]) if n_alike[key] == 1}
        for i, key in zip(others, keys[len(levels) :], strict=True):
            is_answer = texts[i] and not key  # "unknown" may stand for a blank, but not for "none"
            codes[i] = known.get("", -1) if is_answer else loose.get(key, -1)
    return codes


def digests(texts: list[str]) -> Array:
    """A number for each text, whatever its case. A model holds these in place of rare texts."""
    return np.array([crc32(text.lower().encode()) for text in texts], dtype=np.uint32)
