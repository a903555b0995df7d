"""Classes as a person names them, and the color that each keeps."""

import colorsys
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from semikernel.core.errors import InputError
from semikernel.io.tables.labels import MAX_CLASSES
from semikernel.report.colors import COLORS
from semikernel.workflow import arguments

MAX_NAME_CHARACTERS = 200
#: Steps of this part of a turn never repeat, and leave the hues evenly spread.
_GOLDEN_TURN = 0.381966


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


class ClassIds:
    """Numbers the classes as they appear, so that a new one changes no other's color."""

    def __init__(self) -> None:
        self._ids: dict[str, int] = {}

    def __getitem__(self, label: Any) -> int:
        return self._ids.setdefault(str(label), len(self._ids))

    def hand_over(self, old: Any, new: Any) -> None:
        """A class that is renamed keeps its color."""
        self._ids.setdefault(str(new), self[old])

    def color(self, label: Any) -> str:
        if (number := self[label]) < len(COLORS):
            return COLORS[number]
        lightness = (0.42, 0.54, 0.66)[number % 3]
        channels = colorsys.hls_to_rgb(number * _GOLDEN_TURN % 1, lightness, 0.6)
        return "#" + bytes(round(255 * channel) for channel in channels).hex()
