"""How long and how hard to train, given the number of rows."""

import math
from dataclasses import dataclass

#: Without `epochs`, training takes this many passes, or more if they are fewer than MIN_STEPS.
EPOCHS, MIN_STEPS = 20, 700
#: Without `weight_decay`, learning rate × weight decay × steps is this.
TOTAL_DECAY = 4.0
#: Under this many rows, the decay grows as they get fewer, up to fourfold.
FEW_ROWS = 300
#: The share of the steps over which the learning rate rises. It then falls linearly to 0.
WARM_UP = 0.2
#: The number of inputs at which a layer learns at the plain rate.
PLAIN_INPUTS = 256


@dataclass(frozen=True)
class Plan:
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


def make_plan(
    rows: int,
    batch_size: int | None,
    epochs: int | None,
    learning_rate: float,
    weight_decay: float | None,
    max_batch_size: int,
) -> Plan:
    """Fill in the settings that are `None`."""
    batch_size = batch_size or min(max(2 ** round(math.log2(1.5 * rows**0.5)), 32), max_batch_size)
    steps_per_epoch = math.ceil(rows / batch_size)
    epochs = epochs or max(EPOCHS, math.ceil(MIN_STEPS / steps_per_epoch))
    if weight_decay is None:
        total = TOTAL_DECAY * min(max(FEW_ROWS / rows, 1), 4)
        weight_decay = total / (learning_rate * max(epochs * steps_per_epoch, MIN_STEPS))
    return Plan(rows, batch_size, epochs, learning_rate, weight_decay)
