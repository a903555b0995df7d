"""The default classifier, and the choice of rows to label next."""

from semikernel.auto.classifier import SemiKernelClassifier
from semikernel.auto.inputs import RowIndex
from semikernel.auto.suggestions import suggest

__all__ = ["RowIndex", "SemiKernelClassifier", "suggest"]
