"""Kernel spectral clustering, and its semi-supervised forms."""

from semikernel.spectral.ksc import KSC
from semikernel.spectral.mssksc import MSSKSC
from semikernel.spectral.mssksc_clustering import MSSKSCClustering
from semikernel.spectral.streams.incremental import IncrementalMSSKSC

__all__ = ["KSC", "MSSKSC", "IncrementalMSSKSC", "MSSKSCClustering"]
