"""A quick start, for a command whose work may be shorter than its imports."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec
from typing import Any

#: Packages that scikit-learn and SciPy import, but that a prediction hardly ever uses.
_UNUSED = ("numpy.f2py", "numpy.testing", "scipy.optimize", "scipy.stats")


@contextmanager
def quick_imports() -> Iterator[None]:
    """Spare the enclosed imports the unused packages, and the garbage collector.

    What they create lives to the end. Going through it again and again takes a fifth of their time.
    """
    if "numpy" in sys.modules:  # a program that has its own imports, and its own garbage
        yield
        return
    gc.disable()
    try:
        for name in _UNUSED:
            defer_import(name)
        yield
    finally:
        gc.freeze()
        gc.enable()


def defer_import(name: str) -> None:
    """Let `import name` cost nothing until something of that package is used.

    The standard `LazyLoader` does not do: any later import statement makes it load.
    """
    if name in sys.modules or (spec := find_spec(name)) is None or (loader := spec.loader) is None:
        return
    module, lock = module_from_spec(spec), threading.RLock()
    path = vars(module).pop("__path__")  # so that importing a part of it asks for an attribute too

    def load(attribute: str) -> Any:
        with lock:
            if "__path__" not in vars(module):
                module.__path__ = path
                loader.exec_module(module)
        if attribute not in vars(module):
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        return vars(module)[attribute]

    vars(module)["__getattr__"] = load
    sys.modules[name] = module
    parent, _, own_name = name.rpartition(".")
    setattr(sys.modules[parent], own_name, module)
