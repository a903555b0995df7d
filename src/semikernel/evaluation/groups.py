from semikernel.evaluation.clusters import (
    Group,  # noqa: F401  # MOVED
    describe_clusters,  # noqa: F401  # MOVED
    describe_groups,  # noqa: F401  # MOVED
)
