"""The labeling loop, and what it holds."""

from semikernel.labeling.dataset import Dataset
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.database import default_store
from semikernel.labeling.log.log import LabelLog
from semikernel.labeling.loop import LabelingLoop

__all__ = ["Dataset", "LabelLog", "LabelingLoop", "Labels", "default_store"]
