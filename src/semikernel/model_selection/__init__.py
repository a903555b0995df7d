"""Cross-validation and scoring when most rows have no label."""

import lazy_loader

# The names in __init__.pyi load on first use, so that a model that only predicts starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
