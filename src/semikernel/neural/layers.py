"""Kernel blocks and the convolutional front end, as `torch.nn` modules."""

import math
from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor, nn

#: The last feature maps are averaged down to at most this many cells a side.
MAX_CELLS = 4


class FourierMap(nn.Module):
    """φ(z) = a·cos(Ξz + u), with Ξ normal and u uniform. Training changes neither.

    With the default amplitude, φ(z)·φ(z′) tends to exp(−γ‖z − z′‖²) as `rank` grows.

    Parameters
    ----------
    in_features
        Length of z.
    rank
        Number of features, m.
    gamma
        γ of the RBF kernel; 1 / `in_features` by default.
    amplitude
        a; √(2/m) by default.

    Examples
    --------
    >>> FourierMap(3, rank=100)(torch.zeros(8, 3)).shape
    torch.Size([8, 100])
    """

    frequencies: Tensor
    phases: Tensor

    def __init__(
        self,
        in_features: int,
        rank: int = 256,
        gamma: float | None = None,
        amplitude: float | None = None,
    ) -> None:
        super().__init__()
        self.gamma = 1 / in_features if gamma is None else gamma
        self.amplitude = (2 / rank) ** 0.5 if amplitude is None else amplitude
        self.register_buffer(
            "frequencies", (2 * self.gamma) ** 0.5 * torch.randn(rank, in_features)
        )
        self.register_buffer("phases", 2 * torch.pi * torch.rand(rank))

    def forward(self, z: Tensor) -> Tensor:
        waves = nn.functional.linear(z, self.frequencies, self.phases).cos()
        return waves if self.amplitude == 1 else self.amplitude * waves

    def extra_repr(self) -> str:
        rank, in_features = self.frequencies.shape
        return f"in_features={in_features}, rank={rank}, gamma={self.gamma:.3g}"


class KernelBlock(nn.Module):
    """φ of a pool of the affine maps z_k = V_k·h + b_k. A subclass says how they are pooled.

    φ has amplitude 1 here, so that the next layer sees features of order one at any `rank`.

    Parameters
    ----------
    in_features
        Length of h.
    width
        Length of each z_k.
    pieces
        Number of affine maps.
    rank, gamma
        As in `FourierMap`. The block has `rank` outputs.
    """

    def __init__(
        self,
        in_features: int,
        width: int = 64,
        pieces: int = 2,
        rank: int = 256,
        gamma: float | None = None,
    ) -> None:
        super().__init__()
        self.pieces = pieces
        self.affine = nn.Linear(in_features, pieces * width)
        self.fourier = FourierMap(width, rank, gamma, amplitude=1)

    def pool(self, z: Tensor) -> Tensor:
        """Reduce (..., pieces, width) to (..., width)."""
        raise NotImplementedError

    def activate(self, z: Tensor) -> Tensor:
        """The block's output, given the values of its affine maps side by side."""
        return self.fourier(self.pool(z.unflatten(-1, (self.pieces, -1))))

    def forward(self, h: Tensor) -> Tensor:
        return self.activate(self.affine(h))


class AverageBlock(KernelBlock):
    """φ(mean of z_k). With one piece this is the hybrid block, φ(V·h + b)."""

    def pool(self, z: Tensor) -> Tensor:
        return z.mean(dim=-2)


class MaxoutBlock(KernelBlock):
    """φ(elementwise maximum of z_k)."""

    def pool(self, z: Tensor) -> Tensor:
        # max(a, b) in this form trains three times as fast on a CPU as `amax` does.
        return reduce(lambda a, b: a + (b - a).relu(), z.unbind(dim=-2))


class ConvBlock(KernelBlock):
    """φ(Σ r_k·z_k): a 1×1 convolution over the pieces, whose weights `mixing` are learned."""

    def __init__(
        self,
        in_features: int,
        width: int = 64,
        pieces: int = 2,
        rank: int = 256,
        gamma: float | None = None,
    ) -> None:
        super().__init__(in_features, width, pieces, rank, gamma)
        self.mixing = nn.Parameter(torch.full((pieces,), pieces**-0.5))

    def pool(self, z: Tensor) -> Tensor:
        return (self.mixing[:, None] * z).sum(dim=-2)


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
