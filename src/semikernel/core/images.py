"""Images as people save them, and pixels of any depth as 8-bit RGB. This needs Pillow alone."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from semikernel.core.errors import InputError, needs_extra
from semikernel.core.types import Array

with needs_extra("vision"):
    from PIL import ExifTags, Image, UnidentifiedImageError
    from PIL.TiffImagePlugin import TiffImageFile

# Pillow opens more, but some of that, such as PostScript, runs other programs.
FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "AVIF", "PPM", "JPEG2000")
SUFFIXES = frozenset(
    ".avif .bmp .gif .jfif .jp2 .jpeg .jpg .pbm .pgm .png .ppm .tif .tiff .webp".split()  # noqa: SIM905
)
TIFF_SUFFIXES = (".tif", ".tiff")
_ANIMATIONS = ("GIF", "PNG", "WEBP", "AVIF")
#: These bits of a TIFF page's type.
_PREVIEW_OR_MASK = 0b101
#: What turns a picture upright, by its EXIF orientation.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(path: str | os.PathLike[str], at_least: int | None = None) -> Array:
    """The upright image as uint8 of shape (height, width, 3).

    With `at_least`, a JPEG may come smaller, down to that many pixels a side, which is faster.
    A file that is no readable image raises ValueError.
    """
    return to_rgb(read_pixels(path, at_least))


def read_pixels(path: str | os.PathLike[str], at_least: int | None = None) -> Array:
    """The upright pixels: gray at the file's own depth, or 8-bit RGB, or 8-bit RGBA."""
    with _opened(path) as image:
        pages = _pages(image)
        if len(pages) == 1:
            if image.format in _ANIMATIONS and getattr(image, "is_animated", False):
                warnings.warn("Only the first frame of an animated image is used.", stacklevel=2)
            if at_least:
                image.draft("RGB", (at_least, at_least))
            return _pixels(image)
    raise InputError(
        f"{path} is a TIFF file of {len(pages):,} pages, and not one image. Save the page that "
        "you mean as a file of its own, or track through all of them as through a video."
    )


def read_pages(path: str | os.PathLike[str]) -> Iterator[Array]:
    """The pixels of each page of a TIFF file, as `read_pixels` gives them."""
    with _opened(path) as image:
        for page in _pages(image):
            image.seek(page)
            yield _pixels(image)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    with Path(path).open("rb") as file:
        try:
            yield Image.open(file, formats=FORMATS)
        except UnidentifiedImageError:
            raise InputError(
                f"{path} is not an image in a known format. Save it as PNG, JPEG or TIFF."
            ) from None
        except Image.DecompressionBombError:
            raise InputError(f"{path} has too many pixels. Save a smaller copy.") from None
        except (OSError, SyntaxError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged ({error}). Save or copy it again.") from error


def _pages(image: Image.Image) -> list[int]:
    """The pictures in a file, without the previews and masks that a TIFF file may hold too."""
    if not isinstance(image, TiffImageFile) or image.n_frames == 1:
        return [0]
    pages = [0]
    for page in range(1, image.n_frames):
        image.seek(page)
        if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _PREVIEW_OR_MASK:
            pages.append(page)
    image.seek(0)
    return pages


def _pixels(image: Image.Image) -> Array:
    image.load()
    image = _upright(image)
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _upright(image: Image.Image) -> Image.Image:
    """Unlike `ImageOps.exif_transpose`, this needs no tag but the orientation to be sound."""
    try:
        turn = TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # the errors of Pillow's tag parser have no narrower base
        return image  # as viewers show it
    return image if turn is None else image.transpose(turn)


def write_png(path: Path, pixels: Array, palette: Array | None = None) -> None:
    """Write RGB pixels; or labels, which viewers then show in the colors of the `palette`."""
    image = Image.fromarray(pixels.astype(np.uint8, copy=False))
    if palette is not None:
        image.putpalette(palette.tobytes())
    image.save(path, "PNG", compress_level=1 if palette is None else 6)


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
