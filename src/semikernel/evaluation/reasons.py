from semikernel.evaluation.explanations import Explanation  # noqa: F401  # MOVED
from semikernel.evaluation.explanations import Reasons  # noqa: F401  # MOVED
