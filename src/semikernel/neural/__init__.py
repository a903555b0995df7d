"""Neural-kernel networks: classifiers, and the `torch.nn` layers that they are made of."""

from semikernel.core.errors import needs_extra

with needs_extra("neural"):
    from semikernel.neural.classifier import NeuralKernelClassifier
    from semikernel.neural.cross_domain import CrossDomainClassifier
    from semikernel.neural.layers import (
        AverageBlock,
        ConvBlock,
        FourierMap,
        KernelBlock,
        MaxoutBlock,
        conv_front_end,
    )

__all__ = [
    "AverageBlock",
    "ConvBlock",
    "CrossDomainClassifier",
    "FourierMap",
    "KernelBlock",
    "MaxoutBlock",
    "NeuralKernelClassifier",
    "conv_front_end",
]
