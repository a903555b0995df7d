"""How a labeled row was chosen, which decides what it can say about the unlabeled rows."""

from enum import StrEnum


class Origin(StrEnum):
    #: It came with the data, and may have been picked in any way.
    GIVEN = "given"
    #: The model asked for it, so it is harder than most rows.
    SUGGESTED = "suggested"
    #: It was drawn uniformly, and labeled without sight of the model's guess.
    AUDIT = "audit"
    #: It was looked for: by class, by words or values, or on the map.
    SEARCHED = "searched"
