from semikernel.evaluation.clusters import Group  # noqa: F401  # MOVED
from semikernel.evaluation.clusters import describe_clusters  # noqa: F401  # MOVED
from semikernel.evaluation.clusters import describe_groups  # noqa: F401  # MOVED
