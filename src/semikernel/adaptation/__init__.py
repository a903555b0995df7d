"""Two domains: shared directions of paired views, and labels carried from one to the other."""

from semikernel.adaptation.cca import KernelCCA
from semikernel.adaptation.rspkcca import RSPKCCA

__all__ = ["RSPKCCA", "KernelCCA"]
