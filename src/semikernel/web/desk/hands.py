"""Which rows each open tab holds, so that two people never get the same row."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

#: A tab that is silent for this long has gone. A browser wakes a hidden one once a minute.
SILENCE_SECONDS = 180


@dataclass
class Hand:
    last_seen: float
    #: How its rows were chosen, and the class that they were chosen for.
    way: str = ""
    wanted: Any = None
    #: The rows on its screen, and those whose pictures it has loaded ahead.
    shown: list[int] = field(default_factory=list)
    upcoming: list[int] = field(default_factory=list)
    #: Its latest question of each kind.
    questions: dict[str, Future[Any]] = field(default_factory=dict)

    def turn_to(self, way: str, wanted: Any) -> None:
        if (self.way, self.wanted) != (way, wanted):
            self.way, self.wanted, self.upcoming = way, wanted, []


class Hands:
    """The tabs that are open. The caller holds a lock."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._hands: dict[str, Hand] = {}
        self._clock = clock

    def __len__(self) -> int:
        return len(self._hands)

    def of(self, tab: str) -> Hand:
        """The hand of a tab that has just been heard from."""
        now = self._clock()
        hand = self._hands.setdefault(tab, Hand(now))
        hand.last_seen = now
        self._hands = {t: h for t, h in self._hands.items() if now - h.last_seen < SILENCE_SECONDS}
        return hand

    def drop(self, tab: str) -> None:
        self._hands.pop(tab, None)

    def held_by_others(self, own: Hand) -> list[int]:
        others = (hand for hand in self._hands.values() if hand is not own)
        return [row for hand in others for row in (*hand.shown, *hand.upcoming)]

    def wanted_classes(self) -> frozenset[Any]:
        """The classes of which someone is looking for more."""
        hands = self._hands.values()
        return frozenset(hand.wanted for hand in hands if hand.way == "class") - {None}
