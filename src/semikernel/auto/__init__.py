"""The default classifier and clusterer, and the choice of rows to label next."""

from semikernel.auto.active.expectations import Finding
from semikernel.auto.active.finding import find
from semikernel.auto.active.new_classes import NewClasses
from semikernel.auto.active.suggestions import suggest
from semikernel.auto.classifier import SemiKernelClassifier
from semikernel.auto.clustering import SemiKernelClustering
from semikernel.auto.index import RowIndex

__all__ = [
    "Finding",
    "NewClasses",
    "RowIndex",
    "SemiKernelClassifier",
    "SemiKernelClustering",
    "find",
    "suggest",
]
