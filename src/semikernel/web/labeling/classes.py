"""Classes as a person names them, and the key and color that each keeps."""

import colorsys
import re
import sqlite3
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from semikernel.core.errors import InputError
from semikernel.io.tables.labels import MAX_CLASSES
from semikernel.labeling import arguments
from semikernel.labeling.labels import Labels
from semikernel.report.plots import COLORS
from semikernel.web.labeling.storage import memorize, recall

MAX_NAME_CHARACTERS = 200
#: Steps of this part of a turn never repeat, and leave the hues evenly spread.
_GOLDEN_TURN = 0.381966
KEYS = "123456789"


def class_for(text: str, classes: Collection[Any]) -> Any:
    """The class that `text` means: a known one in any spelling, or else a new one."""
    with suppress(InputError):
        return arguments.find_class(text, classes)
    name = " ".join(text.split())
    if not 0 < len(name) <= MAX_NAME_CHARACTERS:
        raise InputError(f"A class's name has 1 to {MAX_NAME_CHARACTERS} characters.")
    if len(classes) >= MAX_CLASSES:
        raise InputError(f"There are {MAX_CLASSES:,} classes, which is the limit.")
    are_numbers = not any(isinstance(known, str | bool) for known in classes)
    return int(name) if are_numbers and re.fullmatch(r"0|-?[1-9][0-9]{0,14}", name) else name


def name_of(label: Any) -> str | None:
    return None if label is None else str(label)


def in_order(counts: Mapping[Any, int]) -> list[tuple[Any, int]]:
    """Numbers by their value, and names by the alphabet whatever their case."""
    return sorted(
        counts.items(), key=lambda item: item[0].casefold() if isinstance(item[0], str) else item[0]
    )


class ClassStyle(NamedTuple):
    """A class's `number`, which decides its color, and its key if one was free."""

    number: int
    key: str | None

    @property
    def color(self) -> str:
        if self.number < len(COLORS):
            return COLORS[self.number]
        lightness = (0.42, 0.54, 0.66)[self.number % 3]
        channels = colorsys.hls_to_rgb(self.number * _GOLDEN_TURN % 1, lightness, 0.6)
        return "#" + bytes(round(255 * channel) for channel in channels).hex()


class ClassStyles:
    """Gives each class a style as it appears, and keeps that in the store.

    A class that has gone may come back by an undo, so its key is the last to be given away.
    """

    def __init__(self, store: Path) -> None:
        self._store = store
        self._ever: dict[str, ClassStyle] = {}
        self._present: dict[str, ClassStyle] = {}

    def of(self, labels: Labels) -> dict[str, ClassStyle]:
        """By the names of the classes that have labels now."""
        names = [str(label) for label, _ in in_order(labels.counts)]
        if self._present.keys() != set(names):
            # Another server may have added some.
            self._ever |= recall(self._store, "classes", dict[str, ClassStyle]) or {}
            # Those that were there have the first claim, then those that return, then digits.
            names.sort(
                key=lambda n: (n not in self._present, n not in self._ever, not _is_digit(n))
            )
            self._present = {}
            for name in names:
                self._present[name] = self._ever[name] = self._free_style(name, names)
            self._save()
        return self._present

    def hand_over(self, old: Any, new: Any) -> None:
        """A class that is renamed keeps its style. One that is merged takes that of the other."""
        if str(new) not in self._present:
            self._ever[str(new)] = self._ever[str(old)]
            self._save()

    def forget_undone(self, labels: Labels) -> None:
        """A class that an undo has just taken away was a slip, and leaves no gap among the keys."""
        for name in self._present.keys() - {*map(str, labels.counts)}:
            del self._ever[name]
        self._save()

    def _free_style(self, name: str, names: Collection[str]) -> ClassStyle:
        number, key = self._ever.get(name, (None, None))
        if number is None or number in {style.number for style in self._present.values()}:
            numbers = {style.number for style in self._ever.values()}
            number = next(n for n in count() if n not in numbers)
        taken = {style.key for style in self._present.values()}
        if key is None or key in taken:
            taken |= {self._ever[other].key for other in names if other in self._ever}
            used = {style.key for style in self._ever.values()}
            own_key = [name] if _is_digit(name) else []
            keys = [*own_key, *sorted(KEYS, key=used.__contains__)]
            key = next((key for key in keys if key not in taken), None)
        return ClassStyle(number, key)

    def _save(self) -> None:
        # A store that cannot be written is reported when a label meets it.
        with suppress(sqlite3.OperationalError):
            memorize(self._store, "classes", self._ever)


def _is_digit(name: str) -> bool:
    return bool(re.fullmatch("[0-9]", name))
