"""Down to the size at which the work is done, and back up along the image's edges."""

import numpy as np
from PIL import Image
from scipy import ndimage

from semikernel.core.blocks import map_blocks
from semikernel.core.types import Array

#: A pixel near a boundary takes the vote of the labels this many coarse pixels around.
_REACH = 2


def shrink(image: Array, max_pixels: int) -> Array:
    """An image of the same proportions with about `max_pixels` at most."""
    size = np.array(image.shape[1::-1])
    scale = min(np.sqrt(max_pixels / size.prod()), 4 * np.sqrt(max_pixels) / size.max())
    if scale >= 1:
        return image
    width, height = np.ceil(size * scale).astype(int)
    return np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BOX))


def shrink_marks(marks: Array, shape: tuple[int, ...]) -> Array:
    """The marks at a smaller shape. Unlike resampling, this keeps single marked pixels."""
    rows, columns = np.nonzero(marks)
    small = np.zeros(shape[:2], marks.dtype)
    down, across = rows * shape[0] // marks.shape[0], columns * shape[1] // marks.shape[1]
    small[down, across] = marks[rows, columns]
    return small


def follow_edges(codes: Array, small: Array, image: Array) -> Array:
    """Carry `codes` (0, 1, ...) from `small` to `image`, of which that is a shrunken copy.

    This is joint bilateral upsampling: coarse pixels vote by nearness in place and in color.
    It also smooths boundaries where both have the same size.
    """
    down, across = (
        (np.arange(fine) + 0.5) * (coarse / fine)
        for fine, coarse in zip(image.shape[:2], codes.shape, strict=True)
    )

    def enlarge(coarse: Array) -> Array:
        return coarse[down.astype(int)].take(across.astype(int), axis=1)

    window, n_codes = np.arange(-_REACH, _REACH + 1), int(codes.max()) + 1
    planes = np.moveaxis(small, 2, 0).astype(np.float32, order="C")

    def vote(rows: Array, columns: Array) -> Array:
        y, x = down[rows, None], across[columns, None]
        ys = (y.astype(int) + window).clip(0, codes.shape[0] - 1)
        xs = (x.astype(int) + window).clip(0, codes.shape[1] - 1)
        voters = ys[:, :, None] * codes.shape[1] + xs[:, None, :]
        dy, dx = (ys + 0.5 - y).astype(np.float32), (xs + 0.5 - x).astype(np.float32)
        unlike = sum(
            np.square(plane.take(voters) - own[:, None, None])
            for plane, own in zip(planes, image[rows, columns].T, strict=True)
        )
        weights = np.exp(-(dy[:, :, None] ** 2 + dx[:, None, :] ** 2) / 4) / (1 + unlike / 900) ** 2
        ballots = np.arange(len(rows))[:, None, None] * n_codes + codes.take(voters)
        tally = np.bincount(ballots.ravel(), weights.ravel(), len(rows) * n_codes)
        return tally.reshape(-1, n_codes).argmax(axis=1)

    fine = enlarge(codes)
    near = np.nonzero(enlarge(ndimage.morphological_gradient(codes, size=3) > 0))
    fine[near] = map_blocks(vote, *near, width=max(n_codes, 256))
    return fine
