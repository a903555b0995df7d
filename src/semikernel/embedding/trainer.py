"""Gradient steps on the upper layers of a text encoder."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from semikernel.core.devices import device_memory
from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.core.types import Array
from semikernel.embedding.networks import TextNetwork, has_fast_bfloat16

#: AdamW's highest rate, times the layers' width: Adam moves a wider layer's output further.
RATE_TIMES_WIDTH = 2e-4 * 384
#: The shares of the steps over which the rate rises at first, and falls to 0 at last.
WARM_UP, COOL_DOWN = 0.15, 0.5
#: Texts of like length that go through the network together, with and without gradients.
TRAINING_CHUNK, READING_CHUNK = 10, 32
#: Where these models keep their layers. Each layer takes only the last one's output, so the
#: halves of such a model can run apart.
SEPARABLE = dict.fromkeys(
    ["bert", "camembert", "mpnet", "roberta", "xlm-roberta"], "encoder.layer"
) | {"distilbert": "transformer.layer"}


class Trainer:
    """Trains the upper half of a float32 `network`, in place and without dropout.

    The lower half never changes, so where the model allows, it runs only once for each text.
    """

    def __init__(self, network: TextNetwork) -> None:
        self._network, model = network, network.model
        self._path = SEPARABLE.get(model.config.model_type)
        layers = attrgetter(self._path)(model) if self._path else _layers_of(model)
        self._lower, self._upper = layers[: len(layers) // 2], layers[len(layers) // 2 :]
        for module in (model, network.pooler):
            module.requires_grad_(False)
        self._upper.requires_grad_(True)
        if network.device.type == "cpu":  # where the fused attention has a slow backward pass
            model.set_attn_implementation("eager")
        self._tuned = {name: p for name, p in model.named_parameters() if p.requires_grad}
        self._pretrained = self.weights
        self._lower_outputs: dict[str, Tensor] = {}

    @property
    def weights(self) -> dict[str, Array]:
        """A copy of the parameters that training changes."""
        return {name: value.numpy(force=True).copy() for name, value in self._tuned.items()}

    def reset(self, weights: Mapping[str, Array] | None = None) -> None:
        """Go back to the pretrained weights, or to those given."""
        self._network.set_weights(weights or self._pretrained)

    @torch.enable_grad()
    @device_memory()
    def train(self, batches: Sequence[tuple[Array, Array]], rate_factor: float = 1) -> None:
        """One step for each batch of texts and their class codes."""
        rate = rate_factor * RATE_TIMES_WIDTH / self._network.model.config.hidden_size
        optimizer = torch.optim.AdamW(self._tuned.values(), betas=(0.9, 0.99), fused=True)
        n = len(batches)
        for step, (texts, codes) in enumerate(track(batches, "Training the encoder", n)):
            share = min((step + 1) / n / WARM_UP, (1 - step / n) / COOL_DOWN, 1)
            optimizer.param_groups[0]["lr"] = share * rate
            classes = torch.as_tensor(codes, device=self._network.device)
            pair_loss(self._embed(texts, TRAINING_CHUNK), classes).backward()
            optimizer.step()
            optimizer.zero_grad()

    @torch.no_grad()
    @device_memory()
    def vectors(self, texts: Array) -> Array:
        return self._embed(texts, READING_CHUNK).cpu().numpy()

    def _embed(self, texts: Array, chunk_size: int) -> Tensor:
        device = self._network.device
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
            if self._path:
                self._run_lower_half([t for t in set(texts) if t not in self._lower_outputs])
                lengths = [len(self._lower_outputs[text]) for text in texts]
            else:
                lengths = [len(text) for text in texts]
            order = np.argsort(lengths, kind="stable")
            chunks = np.array_split(texts[order], -(-len(texts) // chunk_size))
            run = self._run_upper_half if self._path else self._network.pooled
            vectors = torch.cat([run(chunk.tolist()) for chunk in chunks])
        return nn.functional.normalize(vectors.float())[order.argsort()]

    @torch.no_grad()
    def _run_lower_half(self, texts: list[str]) -> None:
        texts = sorted(texts, key=lambda text: (len(text), text))
        for start in range(0, len(texts), READING_CHUNK):
            chunk = texts[start : start + READING_CHUNK]
            inputs = self._network.tokenize(chunk)
            with self._only(self._lower):
                outputs = self._network.run(**inputs).last_hidden_state
            for text, tokens, mask in zip(chunk, outputs, inputs["attention_mask"], strict=True):
                self._lower_outputs[text] = tokens[mask.bool()]

    def _run_upper_half(self, texts: list[str]) -> Tensor:
        tokens = [self._lower_outputs[text] for text in texts]
        ones = [torch.ones(len(t), dtype=torch.long, device=t.device) for t in tokens]
        hidden, mask = pad_sequence(tokens, batch_first=True), pad_sequence(ones, batch_first=True)
        # The model still makes its own masks and position biases, but not its first states.
        embeddings = self._network.model.embeddings
        with self._only(self._upper), embeddings.register_forward_hook(lambda *_: hidden):
            output = self._network.run(input_ids=mask, attention_mask=mask).last_hidden_state
        return self._network.pooler(output, mask)

    @contextmanager
    def _only(self, layers: nn.ModuleList) -> Iterator[None]:
        """Leave the model only these layers for a while."""
        owner, name = str(self._path).split(".")
        stack = getattr(self._network.model, owner)
        whole = getattr(stack, name)
        setattr(stack, name, layers)
        try:
            yield
        finally:
            setattr(stack, name, whole)


def pair_loss(vectors: Tensor, classes: Tensor) -> Tensor:
    """The squared gap of cosines from 1 within a class and from 0 between classes.

    The two kinds of pair weigh the same, however many there are of each.
    """
    is_same = classes[:, None] == classes
    gaps = (vectors @ vectors.T - is_same.float()).square()
    is_other = ~torch.eye(len(classes), dtype=torch.bool, device=classes.device)
    within, between = gaps[is_same & is_other], gaps[~is_same]
    return within.sum() / max(len(within), 1) + between.sum() / max(len(between), 1)


def _layers_of(model: Any) -> nn.ModuleList:
    depth = getattr(model.config, "num_hidden_layers", None)
    for module in model.modules():
        if isinstance(module, nn.ModuleList) and len(module) == depth:
            return module
    raise InputError(
        f"A model of type {model.config.model_type} has no stack of layers to tune. "
        "Use another, or leave out `tune=True`."
    )
