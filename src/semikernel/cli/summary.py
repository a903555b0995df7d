"""What a command tells the user: notes on the way, and a summary at the end."""

import json
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

#: A longer list is cut short.
MAX_LISTED = 12
#: Why a column may be set aside without a word in a short summary: the user asked for it, it has
#: nothing to tell, or a note has said so.
_EXPECTED_REASONS = ("ignored", "added by semikernel", "constant", "gives the label away")
#: The type "number" also reads yes and no, or true and false.
_KIND_NAMES = {"number": "number or yes/no"}

_notes: list[str] = []


def echo(line: str, error: bool = False) -> None:
    """Print a line. Control characters in a user's text never reach the terminal."""
    stream = sys.stderr if error else sys.stdout
    line = re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], line)
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)


@contextmanager
def show_notes(spelled: Callable[[str], str] = str) -> Iterator[None]:
    """Print each warning once, as a plain line, and keep it for the JSON summary."""

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if (note := " ".join(spelled(str(message)).split())) not in _notes:
            _notes.append(note)
            echo(f"Note: {note}", error=True)

    _notes.clear()
    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = show
        yield


def shortened(items: Iterable[Any], limit: int = MAX_LISTED) -> str:
    shown = [str(item) for item in items]
    more = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more


class Summary:
    """Facts about a run, each kept as lines for people and as fields for scripts."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.fields: dict[str, Any] = {}
        #: Notes for scripts alone, after those that were printed on the way.
        self.notes: list[str] = []

    def add(self, title: str, *lines: str, **fields: Any) -> None:
        for position, line in enumerate(lines):
            self.lines.append(f"{'' if position else title:<11} {line}")
        self.fields |= fields

    def add_rows(self, n: int, n_labeled: int | None = None) -> None:
        if n_labeled is None:
            self.add("Rows", f"{n:,}", rows=n)
        else:
            self.add("Rows", f"{n:,}, with {n_labeled:,} labeled", rows=n, labeled=n_labeled)

    def add_counts(self, title: str, field: str, counts: Mapping[Any, int]) -> None:
        items = {name: f"{name} ({count:,})" for name, count in counts.items()}
        line = ", ".join(items.values()) or "none"
        if len(counts) > MAX_LISTED:
            by_size = sorted(counts, key=counts.__getitem__)
            line = f"{len(counts):,} classes, from {items[by_size[-1]]} to {items[by_size[0]]}"
        self.add(title, line, **{field: {str(name): int(n) for name, n in counts.items()}})

    def add_labels(self, labels: Any, subsample: Any = None) -> None:
        self.add_rows(subsample.n_rows if subsample else len(labels.y), sum(labels.counts.values()))
        if subsample and not subsample.is_whole:
            n = int(subsample.is_drawn.sum())
            self.add("", f"learning from the labeled rows and a sample of {n:,}", sampled=n)
        self.add_counts("Labels", "labels", labels.counts)

    def add_predictions(self, columns: Any) -> None:
        """What a `PredictionColumns` has counted."""
        self.add_counts("Predicted", "predicted", columns.counts)
        if columns.min_confidence:
            self.add(
                "Coverage",
                f"{columns.coverage:.1%} of the unlabeled rows reach a confidence of "
                f"{columns.min_confidence:g}; {columns.n_blank:,} are left blank",
                coverage=columns.coverage,
                left_blank=columns.n_blank,
            )

    def add_columns(self, encoder: Any, only_surprises: bool = False) -> None:
        """The columns that a fitted `TableEncoder` uses, and those that it set aside."""
        used = {name: _KIND_NAMES.get(kind, kind) for name, kind in encoder.kinds_.items()}
        unused = encoder.set_aside_
        if only_surprises:
            used = {}
            unused = {name: why for name, why in unused.items() if why not in _EXPECTED_REASONS}
        self.add("Columns", *_by_value(used), columns=encoder.kinds_)
        self.add("Set aside", *_by_value(unused), set_aside=encoder.set_aside_)

    def add_table(self, title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        grid = [header, *rows]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        self.add(title, *("  ".join(map(str.ljust, row, widths)).rstrip() for row in grid))

    def show(self, *written: Path | None, as_json: bool = False) -> None:
        """Print it all, and the files written; on standard error if one of them was "-"."""
        names = [str(path) for path in written if path is not None]
        files = [name for name in names if name != "-"]
        self.add("Wrote", *([", ".join(files)] if files else []), written=files)
        self.fields["notes"] = [*_notes, *self.notes]
        lines = json.dumps(self.fields, indent=2).splitlines() if as_json else self.lines
        for line in lines:
            echo(line, error="-" in names)


def _by_value(columns: Mapping[str, str]) -> list[str]:
    names = defaultdict(list)
    for name, value in columns.items():
        names[value].append(name)
    return [f"{value} ({len(names[value]):,}): {shortened(names[value], 8)}" for value in names]
