"""Tests that every kernel and estimator passes. Subclass a contract and define `make`."""

import pytest

pytest.register_assert_rewrite(
    *(f"contracts.{name}" for name in ("base", "classifiers", "clusterers", "kernels"))
)

from contracts.base import TransformerContract  # noqa: E402
from contracts.classifiers import ClassifierContract  # noqa: E402
from contracts.clusterers import ClustererContract  # noqa: E402
from contracts.kernels import KernelContract  # noqa: E402

__all__ = ["ClassifierContract", "ClustererContract", "KernelContract", "TransformerContract"]
