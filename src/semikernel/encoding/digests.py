from semikernel.encoding.frames import content_digests  # noqa: F401  # MOVED
