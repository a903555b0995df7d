from semikernel.vision.masks import PALETTE  # noqa: F401  # MOVED
