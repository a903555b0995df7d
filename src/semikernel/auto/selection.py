from semikernel.auto.calibration.selection import N_COMPARED  # noqa: F401, I001  # MOVED
from semikernel.auto.calibration.selection import N_POPULATION  # noqa: F401  # MOVED
from semikernel.auto.calibration.selection import OverlapTest as Overlap  # noqa: F401  # MOVED
from semikernel.auto.calibration.selection import ScoredLabels as Scored  # noqa: F401  # MOVED
from semikernel.auto.calibration.selection import Selection  # noqa: F401  # MOVED
from semikernel.auto.calibration.selection import infer_selection  # noqa: F401  # MOVED
