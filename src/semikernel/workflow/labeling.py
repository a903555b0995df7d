"""Labeling every row of a file."""

from semikernel.labeling.export import Labeled, export, label

__all__ = ["Labeled", "export", "label"]
