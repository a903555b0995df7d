"""Finite feature maps that approximate a kernel."""

from semikernel.core.landmarks import select_landmarks
from semikernel.features.fourier import RandomFourier
from semikernel.features.nystrom import Nystrom, Reduced

__all__ = ["Nystrom", "RandomFourier", "Reduced", "select_landmarks"]
