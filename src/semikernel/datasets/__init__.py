"""Toy sets on which unlabeled rows matter, and a way to hide labels."""

from semikernel.datasets.hiding import hide_labels
from semikernel.datasets.shapes import make_concentric, make_linked, make_two_moons

__all__ = ["hide_labels", "make_concentric", "make_linked", "make_two_moons"]
