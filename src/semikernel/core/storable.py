"""The schema through which objects go into model files."""

from typing import Any, ClassVar

from sklearn.base import BaseEstimator

STORABLE_CLASSES: dict[str, type["Storable"]] = {}


class Storable(BaseEstimator):
    """An object that a model file can hold: its parameters, plus the attributes in `_stored`.

    A class lists only the attributes that it adds to those of its bases. An attribute that is
    absent, as before `fit`, is skipped. Whatever is derived from the stored attributes, such as
    a search index, belongs in a cached property.
    """

    _stored: ClassVar[tuple[str, ...]] = ("n_features_in_", "feature_names_in_")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("semikernel."):
            STORABLE_CLASSES[cls._stored_name()] = cls

    @classmethod
    def _stored_name(cls) -> str:
        """The name in a model file, such as "kernels.RBF"."""
        return f"{cls.__module__.split('.')[1]}.{cls.__name__}"

    @classmethod
    def _stored_attributes(cls) -> list[str]:
        return [name for base in reversed(cls.__mro__) for name in vars(base).get("_stored", ())]
