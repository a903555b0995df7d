"""Kernel spectral clustering, and its semi-supervised forms."""

from semikernel.spectral.incremental import IncrementalMSSKSC
from semikernel.spectral.ksc import KSC
from semikernel.spectral.mssksc import MSSKSC
from semikernel.spectral.mssksc_clustering import MSSKSCClustering

__all__ = ["KSC", "MSSKSC", "IncrementalMSSKSC", "MSSKSCClustering"]
