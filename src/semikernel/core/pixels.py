"""Images of any depth and channel layout as 8-bit RGB."""

import numpy as np
from numpy.typing import ArrayLike

from semikernel.core.errors import InputError
from semikernel.core.types import Array


def value_range(image: ArrayLike) -> tuple[float, float]:
    """The values that become black and white: 0 and 255 at 8 bits, else what the image uses.

    Deeper images seldom fill their type, and a few hot pixels must not darken the rest.
    """
    colors, _ = _split_alpha(image)
    if colors.dtype == np.uint8:
        return 0, 255
    low, high = np.quantile(
        colors.ravel()[:: colors.size // 2**18 | 1].astype(float), [1e-3, 0.999]
    )
    return (low, high) if low < high else (float(colors.min()), float(colors.max()))


def to_rgb(image: ArrayLike, limits: tuple[float, float] | None = None) -> Array:
    """Gray or RGB pixels, with or without alpha, as uint8 of shape (height, width, 3).

    `limits` replaces the image's own `value_range`, so that the frames of a video match.
    """
    colors, alpha = _split_alpha(image)
    low, high = limits or value_range(image)
    if colors.dtype != np.uint8:
        stretched = (colors.astype(float) - low) * (255 / (high - low or 1))
        colors = stretched.clip(0, 255).round().astype(np.uint8)
    if alpha is not None and alpha.max() > 0 and np.ptp(alpha.astype(np.float32)) > 0:
        opacity = (alpha / alpha.max()).astype(np.float32)
        covered = colors * opacity
        is_pale = covered.mean() > 200 * opacity.mean()  # it would vanish on white
        colors = (covered + (0 if is_pale else 255) * (1 - opacity)).round().astype(np.uint8)
    return colors.repeat(3, axis=2) if colors.shape[2] == 1 else colors


def _split_alpha(image: ArrayLike) -> tuple[Array, Array | None]:
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "buif":
        raise TypeError(
            f"An image must be an array of numbers; got {pixels.dtype.name}. "
            "Open a file with PIL.Image.open."
        )
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise InputError(
            "An image must have the shape (height, width) or (height, width, channels), with 1 to "
            f"4 channels; got {np.shape(image)}."
        )
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError("The image contains NaN or infinity. Fill those pixels first.")
    return (pixels, None) if pixels.shape[2] % 2 else (pixels[..., :-1], pixels[..., -1:])
