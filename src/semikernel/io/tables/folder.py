from semikernel.io.tables.formats.image_folder import is_image_name  # noqa: F401  # MOVED
from semikernel.io.tables.formats.image_folder import read_folder  # noqa: F401  # MOVED
