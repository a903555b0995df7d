"""Label many rows from a few labels, with kernel methods."""

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi load on first use, so that the command line starts quickly.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# A star import must not need an extra.
__all__ = [name for name in _names if name not in ("neural", "vision")]
