"""The training loop of every network, and the settings under which it runs."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from semikernel.core.errors import InputError
from semikernel.core.progress import track

#: The share of the steps over which the learning rate rises. It then falls linearly to 0.
WARM_UP = 0.2
#: The number of inputs at which a layer learns at the plain rate.
PLAIN_INPUTS = 256

#: PyTorch's generators and precisions belong to the process, so one thread at a time sets them.
settings_lock = threading.RLock()


@dataclass(frozen=True)
class TrainingPlan:
    """The settings of one training run. `patience` counts epochs without a better validation."""

    rows: int
    batch_size: int
    epochs: int
    learning_rate: float
    weight_decay: float
    patience: float = math.inf

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.rows / self.batch_size)

    def step_factor(self, step: int) -> float:
        """What multiplies the learning rate at `step`."""
        steps = self.epochs * self.steps_per_epoch
        return min((step + 1) / steps / WARM_UP, (1 - step / steps) / (1 - WARM_UP), 1)

    def layer_factor(self, inputs: int) -> float:
        """What multiplies the learning rate of a layer with that many inputs.

        Adam moves each weight by about the rate, so a layer's output moves in proportion to its
        inputs. Wide layers are slowed; narrow ones are sped up as far as the rows bear detail.
        """
        return min(PLAIN_INPUTS / inputs, max(self.rows / 20_000, 1))


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make the enclosed work repeatable, and afterwards put PyTorch's random state back."""
    accelerators = [] if device.type == "cpu" else [device]
    with settings_lock, torch.random.fork_rng(accelerators, device_type=device.type):
        # `torch.manual_seed` would also seed devices whose state is not put back.
        torch.default_generator.manual_seed(seed)
        for accelerator in accelerators:
            state = torch.Generator(accelerator).manual_seed(seed).get_state()
            torch.get_device_module(accelerator).set_rng_state(state, accelerator)
        yield


@contextmanager
def training_backends(device: torch.device) -> Iterator[None]:
    """Make cuDNN repeatable and the processor fast. A precision that the user has set stands."""
    cudnn, onednn = torch.backends.cudnn, torch.backends.mkldnn
    with ExitStack() as undo:
        if device.type == "cuda":
            # `cudnn.flags` would reset all other settings, and fails once a precision is set.
            undo.callback(setattr, cudnn, "deterministic", cudnn.deterministic)
            cudnn.deterministic = True
        elif onednn.fp32_precision == "none":
            # Allowing bfloat16 products sends them to oneDNN, twice as fast as MKL on AMD chips.
            unchanged: Any = dict.fromkeys(["enabled", "deterministic", "allow_tf32"])
            undo.enter_context(onednn.flags(**unchanged, fp32_precision="bf16"))
        yield


@torch.enable_grad()
def train(
    network: nn.Module,
    losses: Iterator[dict[str, Tensor]],
    plan: TrainingPlan,
    weights: Mapping[str, float] | None = None,
    validation_loss: Callable[[], float] | None = None,
) -> dict[str, list[float]]:
    """Minimize a sum of named losses with AdamW; return the mean of each, epoch by epoch.

    `losses` yields the terms of one batch after another, and `weights` multiplies those that it
    names. With a `validation_loss`, the network ends with the weights of the best epoch.
    """
    weights = weights or {}
    optimizer = torch.optim.AdamW(_groups(network, plan), betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, plan.step_factor)
    history: dict[str, list[float]] = defaultdict(list)
    best_epoch, best_state = 0, None
    for epoch in track(range(plan.epochs), "Training the network", plan.epochs):
        network.train()
        seen = defaultdict(list)
        for terms in islice(losses, plan.steps_per_epoch):
            optimizer.zero_grad()
            torch.stack([weights.get(name, 1) * terms[name] for name in terms]).sum().backward()
            optimizer.step()
            schedule.step()
            for name, loss in terms.items():
                seen[name].append(loss.detach())
        network.eval()
        for name, values in seen.items():
            history[name].append(torch.stack(values).mean().item())
            if not math.isfinite(history[name][-1]):
                raise InputError(f"The {name} loss is not finite. Lower `learning_rate=`.")
        if validation_loss:
            history["validation"].append(validation_loss())
            if history["validation"][-1] <= history["validation"][best_epoch]:
                best_epoch, best_state = epoch, deepcopy(network.state_dict())
            if epoch - best_epoch >= plan.patience:
                break
    if best_state:
        network.load_state_dict(best_state)
    optimizer.zero_grad()
    return dict(history)


def _groups(network: nn.Module, plan: TrainingPlan) -> list[dict[str, Any]]:
    """Parameters by their rate and decay. Only matrices and filters decay, all equally fast."""
    groups = defaultdict(list)
    for parameter in network.parameters():
        factor = plan.layer_factor(parameter.shape[1]) if parameter.ndim == 2 else 1
        decay = plan.weight_decay / factor if parameter.ndim > 1 else 0
        groups[factor * plan.learning_rate, decay].append(parameter)
    return [{"params": p, "lr": lr, "weight_decay": decay} for (lr, decay), p in groups.items()]
