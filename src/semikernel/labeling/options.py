"""The options that commands share, in Python and on the command line alike.

The command line reads this module to build its flags, so it imports nothing numerical.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from semikernel.core.errors import InputError
from semikernel.core.options import File, several
from semikernel.io.options import ReadOptions


@dataclass(frozen=True)
class TableOptions(ReadOptions):
    """How a table becomes features and labels. `ReadOptions` adds how its file is read.

    Parameters
    ----------
    columns, ignore, use
        Types by column name; columns to leave out; the only columns to use.
    unlabeled, exact_labels
        Texts that mean unlabeled; whether "A" and "a" are different classes.
    embed, text_model, image_model
        Whether to read texts and images with pretrained models, and with which.
    text_prompt, tune, device
        The `prompt`, `tune` and `device` of those embedders.
    """

    columns: Mapping[str, Any] | None = None
    ignore: Collection[str] = ()
    use: Collection[str] = ()
    unlabeled: Collection[str] = ()
    exact_labels: bool = False
    embed: bool = False
    text_model: str | None = None
    image_model: str | None = None
    text_prompt: str | None = None
    tune: bool = False
    device: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for field in fields(self):
            if field.default == ():  # one value may stand alone, and an iterator is read only once
                object.__setattr__(self, field.name, tuple(several(getattr(self, field.name))))
        for name in ("text_model", "image_model", "text_prompt", "tune"):
            if getattr(self, name) and not self.embed:
                raise InputError(f"`{name}=` needs `embed=True`. Pass that too.")


@dataclass(frozen=True)
class DatasetOptions(TableOptions):
    """The same for a table that is read whole, and whose labels may lie in other files.

    Parameters
    ----------
    labels
        Files with more labels: filled-in batches, folders of them, and label stores.
    corrections
        More such files, whose labels replace all others.
    same_order
        Believe the row numbers of a batch that has too few columns to check them.
    features
        A .npy matrix with a vector for each row.
    group
        A column, such as a patient or a day, whose rows are held out together in tests.
    """

    labels: File | Collection[File] = ()
    corrections: File | Collection[File] = ()
    same_order: bool = False
    features: File | None = None
    group: str | None = None


@dataclass(frozen=True)
class ClassOptions:
    """What is known of the classes beforehand, as `SemiKernelClassifier` takes it."""

    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None
    class_shares: Mapping[Any, float] | None = None


@dataclass(frozen=True)
class PredictionOptions:
    """The columns that are added to a table.

    Parameters
    ----------
    min_confidence
        A row with a lower confidence stays blank.
    probabilities
        Whether to add a column for each class.
    novelty
        Whether to add how unlike any labeled row each row is.
    """

    min_confidence: float = 0.0
    probabilities: bool = False
    novelty: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise InputError(f"`min_confidence=` takes 0 to 1, not {self.min_confidence}.")
