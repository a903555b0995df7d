# ruff: noqa: I001, RUF100
from collections import Counter

from semikernel.cells import decimal_mark

# isort: split
from semikernel.cells import DATE  # noqa: F401  # MOVED
from semikernel.cells import Cells  # noqa: F401  # MOVED
from semikernel.cells import distinct  # noqa: F401  # MOVED
from semikernel.cells import in_one_piece  # noqa: F401  # MOVED
from semikernel.cells import is_opaque  # noqa: F401  # MOVED
from semikernel.cells import is_text  # noqa: F401  # MOVED
from semikernel.cells import matches  # noqa: F401  # MOVED
from semikernel.cells import tidy  # noqa: F401  # MOVED
from semikernel.cells import to_numbers  # noqa: F401  # MOVED
from semikernel.cells import to_text  # noqa: F401  # MOVED
from semikernel.cells import trimmed  # noqa: F401  # MOVED


def mark_votes(text: Cells) -> Counter[str]:
    """Goes with this module, once the page's search calls `decimal_mark`."""
    return Counter(decimal_mark(text) or "")
