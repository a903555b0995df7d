from semikernel.encoding.kinds import LEAK  # noqa: F401  # MOVED
from semikernel.encoding.type_inference import infer_kind  # noqa: F401  # MOVED
