"""What a class declares so that a model file can hold it."""

from typing import Any, ClassVar

from sklearn.base import BaseEstimator

STORABLE_CLASSES: dict[str, type["Storable"]] = {}


class Storable(BaseEstimator):
    """An object that a model file can hold: its parameters, plus the attributes in `_stored`.

    A file names a class by its `tag`, as in `class RBF(Kernel, tag="kernels.RBF")`. A tag never
    changes, wherever the class moves and whatever it is called. A class without one is not saved.

    A class lists only the attributes that it adds to those of its bases. An attribute that is
    absent, as before `fit`, is skipped. Whatever is derived from the stored attributes, such as
    a search index, belongs in a cached property.
    """

    _stored: ClassVar[tuple[str, ...]] = ("n_features_in_", "feature_names_in_")
    _tag: ClassVar[str | None] = None

    def __init_subclass__(cls, tag: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._tag = tag
        if tag is not None:
            STORABLE_CLASSES[tag] = cls

    @classmethod
    def _stored_attributes(cls) -> list[str]:
        return [name for base in reversed(cls.__mro__) for name in vars(base).get("_stored", ())]
