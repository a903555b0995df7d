"""From the vectors of a text's tokens to one vector: pooling, then the model's last modules."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from semikernel.core.errors import InputError
from semikernel.embedding.settings import EncoderSettings, read_json


class Pooler(nn.Module):
    """Pools tokens of shape (n, length, width), padded on the right.

    The first `skipped` tokens of each text do not count.
    """

    def __init__(self, settings: EncoderSettings, skipped: int) -> None:
        super().__init__()
        self.settings, self.skipped = settings, skipped
        self.head = nn.Sequential(*(_module(kind, folder) for kind, folder in settings.head))

    def forward(self, tokens: Tensor, attention_mask: Tensor) -> Tensor:
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        mask = attention_mask * (positions >= self.skipped)
        pooled = [_pool(mode, tokens.float(), mask, positions) for mode in self.settings.pooling]
        return self.head(torch.cat(pooled, dim=1))[:, : self.settings.n_dimensions]


def _pool(mode: str, tokens: Tensor, mask: Tensor, positions: Tensor) -> Tensor:
    each = torch.arange(len(tokens), device=tokens.device)
    match mode:
        case "cls":
            return tokens[each, mask.argmax(dim=1)]
        case "lasttoken":
            return tokens[each, (mask * positions).argmax(dim=1)]
        case "max":
            return tokens.masked_fill(mask[..., None] == 0, -torch.inf).amax(dim=1)
        case "mean" | "mean_sqrt_len_tokens" | "weightedmean":
            weights = (mask * (positions + 1) if mode == "weightedmean" else mask)[..., None]
            total = weights.sum(dim=1).clamp(min=1)
            divisor = total.sqrt() if mode == "mean_sqrt_len_tokens" else total
            return (tokens * weights).sum(dim=1) / divisor
    raise InputError(f"The model pools its tokens by {mode!r}, which is unknown. Use another.")


class Normalize(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.normalize(x)


class Dense(nn.Module):
    """A linear map and an activation; with a residual connection, plus the input or its map."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        settings = read_json(folder / "config.json", is_required=True)
        sizes = settings["in_features"], settings["out_features"]
        name = settings.get("activation_function", "torch.nn.Tanh")
        activation = getattr(nn, name.rpartition(".")[2], None)
        if not name.startswith("torch.nn.") or activation is None:
            raise InputError(f"{folder} needs the code of {name}. Use another model.")
        self.linear = nn.Linear(*sizes, bias=settings.get("bias", True), device="meta")
        self.activation_function = activation()
        self.residual: nn.Module | None = None
        if settings.get("use_residual"):
            is_square = sizes[0] == sizes[1]
            self.residual = nn.Identity() if is_square else nn.Linear(*sizes, False, "meta")
        self.load_state_dict(_weights(folder), assign=True)

    def forward(self, x: Tensor) -> Tensor:
        output = self.activation_function(self.linear(x))
        return output if self.residual is None else output + self.residual(x)


def _module(kind: str, folder: Path) -> nn.Module:
    if kind == "Dense":
        return Dense(folder)
    if kind == "LayerNorm":
        weights = {name.removeprefix("norm."): value for name, value in _weights(folder).items()}
        norm = nn.LayerNorm(len(weights["weight"]))
        norm.load_state_dict(weights)
        return norm
    return Normalize() if kind == "Normalize" else nn.Identity()  # dropout acts only in training


def _weights(folder: Path) -> dict[str, Tensor]:
    if not (file := folder / "model.safetensors").exists():
        raise InputError(
            f"{folder} has no model.safetensors; pickled weights can run code and are not loaded. "
            "Save the model again with Sentence Transformers, or use another."
        )
    return {name: value.float() for name, value in load_file(file).items()}
