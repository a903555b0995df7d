"""What the two network classifiers share: their blocks, their plan and their stored weights."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from numbers import Integral, Real
from typing import Any, ClassVar

import torch
from scipy.special import softmax
from sklearn.utils import check_scalar
from torch import nn

from semikernel.core.devices import device_memory, find_device, require_device
from semikernel.core.errors import InputError
from semikernel.core.estimators import Classifier
from semikernel.core.progress import show_progress
from semikernel.core.rows import draw_seed
from semikernel.core.types import Array, Rows, Seed
from semikernel.neural.layers import AverageBlock, ConvBlock, MaxoutBlock
from semikernel.neural.training import TrainingPlan, seeded, training_backends

BLOCKS = {"hybrid": AverageBlock, "average": AverageBlock, "maxout": MaxoutBlock, "conv": ConvBlock}
CPU = torch.device("cpu")
#: Without `epochs`, training takes this many passes, or more if they are fewer than MIN_STEPS.
EPOCHS, MIN_STEPS = 20, 700
#: Without `weight_decay`, learning rate × weight decay × steps is this.
TOTAL_DECAY = 4.0
#: Under this many rows, the decay grows as they get fewer, up to fourfold.
FEW_ROWS = 300


class KernelNetwork(Classifier):
    """A classifier made of kernel blocks. A subclass provides `_build` and `_class_scores`."""

    _stored: ClassVar[tuple[str, ...]] = ("weights_", "history_", "gamma_")

    block: str
    depth: int
    width: int
    pieces: int
    rank: int
    gamma: float | None
    epochs: int | None
    batch_size: int | None
    learning_rate: float
    weight_decay: float | None
    device: str | torch.device
    verbose: bool
    random_state: Seed

    def predict_proba(self, X: Rows) -> Array:
        """The probability of each class; it tends to uniform far from the labeled rows."""
        return softmax(self._class_scores(X), axis=1)

    @property
    def network_(self) -> Any:
        """The trained `torch.nn.Module`, which takes scaled rows."""
        device = find_device(self.device) or CPU  # a model may be loaded where there is no GPU
        if device not in vars(self).get("_network_on", {}):
            self._network_on = {device: self._trained_network(device)}
        return self._network_on[device]

    def __getstate__(self) -> dict[str, Any]:
        """The weights travel as arrays, so a pickle opens on a machine without the device."""
        return {k: v for k, v in super().__getstate__().items() if k != "_network_on"}

    @device_memory()
    def _trained_network(self, device: torch.device) -> nn.Module:
        state = {name: torch.tensor(array) for name, array in self.weights_.items()}
        with seeded(0, CPU):
            network = self._build()
        network.load_state_dict(state)
        # In float64 a row's answer does not depend on its neighbors in a matrix product.
        is_plain = device == CPU and not hasattr(network, "front_end")
        return network.to(device, torch.float64 if is_plain else torch.float32).eval()

    def _build(self) -> nn.Module:
        """A new, untrained network."""
        raise NotImplementedError

    def _blocks(self, in_features: int) -> nn.Sequential:
        pieces = 1 if self.block == "hybrid" else self.pieces
        sizes = [in_features] + [self.rank] * (self.depth - 1)
        return nn.Sequential(
            *(BLOCKS[self.block](n, self.width, pieces, self.rank, self.gamma_) for n in sizes)
        )

    @contextmanager
    def _training(self, gamma_factor: float = 1) -> Iterator[tuple[Any, torch.device]]:
        """Yield a new network to train, and its device; afterwards keep its weights.

        `gamma_factor` multiplies the default γ.
        """
        require_device(self.device)
        device = find_device(self.device)
        self.gamma_ = self.gamma or gamma_factor / self.width
        progress = show_progress() if self.verbose else nullcontext()
        seed = draw_seed(self.random_state)
        with progress, device_memory(), seeded(seed, device), training_backends(device):
            network = self._build().to(device, torch.float32)
            yield network, device
        self.weights_ = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
        self.__dict__.pop("_network_on", None)

    def _plan(self, rows: int, max_batch_size: int = 1024) -> TrainingPlan:
        """The settings for that many rows, with those that are `None` filled in."""
        usual_size = min(max(2 ** round(math.log2(1.5 * rows**0.5)), 32), max_batch_size)
        batch_size = self.batch_size or usual_size
        steps_per_epoch = math.ceil(rows / batch_size)
        epochs = self.epochs or max(EPOCHS, math.ceil(MIN_STEPS / steps_per_epoch))
        weight_decay = self.weight_decay
        if weight_decay is None:
            total = TOTAL_DECAY * min(max(FEW_ROWS / rows, 1), 4)
            weight_decay = total / (self.learning_rate * max(epochs * steps_per_epoch, MIN_STEPS))
        return TrainingPlan(rows, batch_size, epochs, self.learning_rate, weight_decay)

    def _check_parameters(self) -> None:
        check_choice("block", self.block, [*BLOCKS])
        parameters = self.get_params(deep=False)
        for name in ("depth", "width", "pieces", "rank"):
            check_scalar(parameters[name], name, Integral, min_val=1)
        for name in ("epochs", "batch_size", "patience"):
            if parameters.get(name) is not None:
                check_scalar(parameters[name], name, Integral, min_val=1)
        for name in ("weight_decay", "coupling"):
            if parameters.get(name) is not None:
                check_scalar(parameters[name], name, Real, min_val=0)
        for name in ("learning_rate", "gamma"):
            if parameters[name] is not None:
                check_scalar(parameters[name], name, Real, min_val=0, include_boundaries="neither")


def check_choice(name: str, value: object, choices: list[object]) -> None:
    if value not in choices:
        raise InputError(
            f"`{name}=` must be one of {', '.join(map(repr, choices))}; got {value!r}."
        )
