"""The error for bad input, as opposed to a bug."""


class InputError(ValueError):
    """The user's data or settings are at fault. The message gives the cause and the remedy.

    A message names a setting as Python spells it, in backticks: `unlabeled=`, or
    `method="mssksc"`. The command line shows the flag in its place.
    """
