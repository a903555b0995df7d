"""Learners that take any kernel, and wrappers that take any classifier."""

from semikernel.learners.lssvm import LSSVM

__all__ = ["LSSVM"]
