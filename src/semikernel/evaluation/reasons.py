from semikernel.evaluation.explanations import (
    Explanation,  # noqa: F401  # MOVED
    Reasons,  # noqa: F401  # MOVED
)
