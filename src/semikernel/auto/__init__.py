"""The default classifier, and the choice of rows to label next."""

from semikernel.auto.classifier import SemiKernelClassifier
from semikernel.auto.clustering import SemiKernelClustering
from semikernel.auto.finding import Finding, find
from semikernel.auto.index import RowIndex
from semikernel.auto.new_classes import NewClasses
from semikernel.auto.suggestions import suggest

__all__ = [
    "Finding",
    "NewClasses",
    "RowIndex",
    "SemiKernelClassifier",
    "SemiKernelClustering",
    "find",
    "suggest",
]
