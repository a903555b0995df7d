"""Learners that take any kernel, and wrappers that take any classifier."""

from semikernel.learners.adapter import KernelClassifier
from semikernel.learners.centroid import KernelCentroid
from semikernel.learners.kmeans import KernelKMeans
from semikernel.learners.knn import KernelKNN
from semikernel.learners.lssvm import LSSVM
from semikernel.learners.wrappers import Committee, SelfTraining

__all__ = [
    "LSSVM",
    "Committee",
    "KernelCentroid",
    "KernelClassifier",
    "KernelKMeans",
    "KernelKNN",
    "SelfTraining",
]
