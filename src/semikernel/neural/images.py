"""The convolutional front end, and the distortions that it is trained under."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

#: The last feature maps are averaged down to at most this many cells a side.
MAX_CELLS = 4
#: An image moves by up to this share of its height and width.
MAX_SHIFT = 0.1


def conv_front_end(shape: Sequence[int], channels: Sequence[int] = (32, 64, 128)) -> nn.Sequential:
    """3×3 convolutions for images of `shape` (channels, height, width), giving flat features.

    Each entry of `channels` is one convolution, with batch normalization and ReLU. A run of
    equal entries ends in 2×2 max pooling, so (32, 32, 64, 64) halves the image twice, unless it
    is down to 4×4.
    """
    inputs, *sides = shape
    layers = nn.Sequential()
    for outputs, following in zip(channels, [*channels[1:], None], strict=True):
        layers.append(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False))
        if outputs != following and max(sides) > MAX_CELLS:
            # Pooling first leaves a quarter of the work to the two layers after it.
            layers.append(nn.MaxPool2d(2, ceil_mode=True))
            sides = [math.ceil(side / 2) for side in sides]
        layers.extend([nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)])
        inputs = outputs
    rows, columns = (math.ceil(side / MAX_CELLS) for side in sides)
    if rows * columns > 1:
        layers.append(nn.AvgPool2d((rows, columns), ceil_mode=True))
    layers.append(nn.Flatten())
    return layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def distort(images: Tensor, mirror: bool) -> Tensor:
    """Shift each of the (n, channels, height, width) images at random; `mirror` flips half."""
    n, _, height, width = images.shape

    def shifted(side: int) -> Tensor:
        reach = int(MAX_SHIFT * side)
        shifts = torch.randint(-reach, reach + 1, (n, 1), device=images.device)
        return (torch.arange(side, device=images.device) + shifts).clamp(0, side - 1)

    rows, columns = shifted(height), shifted(width)
    if mirror:
        columns = columns.where(torch.rand(n, 1, device=images.device) < 0.5, columns.flip(1))
    each = torch.arange(n, device=images.device)[:, None, None]
    return images[each, :, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2).contiguous()
