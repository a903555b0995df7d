from semikernel.encoding.kinds import AUDIT_ROW  # noqa: F401  # MOVED
from semikernel.encoding.kinds import BATCH_RECORD  # noqa: F401  # MOVED
from semikernel.encoding.kinds import SOURCE_ROW  # noqa: F401  # MOVED
from semikernel.encoding.kinds import added_columns  # noqa: F401  # MOVED
from semikernel.encoding.kinds import added_for  # noqa: F401  # MOVED
from semikernel.encoding.kinds import predicted_targets  # noqa: F401  # MOVED
