"""The default classifier, and the choice of rows to label next."""

from semikernel.auto.classifier import SemiKernelClassifier
from semikernel.auto.finding import Finding, find
from semikernel.auto.index import RowIndex
from semikernel.auto.suggestions import suggest

__all__ = ["Finding", "RowIndex", "SemiKernelClassifier", "find", "suggest"]
