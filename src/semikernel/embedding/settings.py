"""How a text model makes one vector of a text, as its Sentence Transformers files say."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from semikernel.core.errors import InputError

MODULE_LIST = "modules.json"
WEIGHT_FILES = "model*.safetensors"
#: Older settings have a flag for each mode. Several modes stand side by side, in this order.
POOLING_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
#: The modules that may follow the pooling.
HEAD_MODULES = {"Dense", "Dropout", "LayerNorm", "Normalize"}


@dataclass(frozen=True)
class EncoderSettings:
    """The steps around the transformer: what goes before a text, and what follows its tokens.

    Attributes
    ----------
    pooling
        Keys of `POOLING_FLAGS`.
    pools_prompt
        Whether the prompt's tokens count in the pooling.
    head
        The kind and folder of each module after the pooling.
    n_dimensions
        Where the vector is cut, if anywhere.
    """

    pooling: tuple[str, ...]
    max_tokens: int | None
    prompt: str = ""
    pools_prompt: bool = True
    lower_case: bool = False
    head: tuple[tuple[str, Path], ...] = ()
    n_dimensions: int | None = None


def read_settings(folder: Path, prompt: str | None = None) -> EncoderSettings:
    """The settings of the model in `folder`, with `prompt` in place of its own."""
    transformer = read_json(transformer_folder(folder) / "sentence_bert_config.json")
    whole = read_json(folder / "config_sentence_transformers.json")
    if prompt is None:
        prompt = (whole.get("prompts") or {}).get(whole.get("default_prompt_name")) or ""
    settings = EncoderSettings(
        pooling=("lasttoken" if _is_causal(folder) else "mean",),
        max_tokens=transformer.get("max_seq_length"),
        prompt=prompt,
        lower_case=transformer.get("do_lower_case", False),
        n_dimensions=whole.get("truncate_dim"),
    )
    match _modules(folder):
        case []:
            return settings
        case [("Transformer", _), ("Pooling", place), *head] if dict(head).keys() <= HEAD_MODULES:
            pooling = read_json(place / "config.json", is_required=True)
            pools_prompt = pooling.get("include_prompt", True)
            modes = _pooling_modes(pooling)
            return replace(settings, pooling=modes, pools_prompt=pools_prompt, head=tuple(head))
        case modules:
            raise InputError(
                f"{folder} is made of {', '.join(kind for kind, _ in modules)}. Name a model made "
                f"of Transformer and Pooling, then any of {', '.join(sorted(HEAD_MODULES))}."
            )


def format_1_settings(folder: Path) -> EncoderSettings:
    """The settings of embedders in files of format 1: only the length and one pooling count."""
    modes = _pooling_modes(read_json(folder / "1_Pooling" / "config.json"))
    mode = next((mode for mode in ("cls", "lasttoken") if mode in modes), "mean")
    transformer = read_json(folder / "sentence_bert_config.json")
    return EncoderSettings((mode,), transformer.get("max_seq_length"))


def module_folders(folder: Path) -> list[Path]:
    return [place for _, place in _modules(folder)]


def transformer_folder(folder: Path) -> Path:
    """Where the transformer lies. Older models keep it in a subfolder, such as 0_Transformer."""
    if has_weights(folder):
        return folder
    return next(iter(module_folders(folder)), folder)


def has_weights(folder: Path) -> bool:
    return any(folder.glob(WEIGHT_FILES))


def read_json(path: Path, is_required: bool = False) -> Any:
    try:
        return json.loads(path.read_bytes()) if is_required or path.exists() else {}
    except (FileNotFoundError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged. Get a new copy of the model.") from error


def _modules(folder: Path) -> list[tuple[str, Path]]:
    """The kind and folder of each module. A class from another package keeps its full name."""
    modules = []
    for module in read_json(folder / MODULE_LIST):
        name = module["type"]
        kind = name.rpartition(".")[2] if name.startswith("sentence_transformers.") else name
        modules.append((kind, folder / module["path"]))
    return modules


def _pooling_modes(settings: dict[str, Any]) -> tuple[str, ...]:
    flagged = [mode for mode, flag in POOLING_FLAGS.items() if settings.get(flag)]
    modes = settings.get("pooling_mode") or flagged or "mean"
    return (modes,) if isinstance(modes, str) else tuple(modes)


def _is_causal(folder: Path) -> bool:
    """In a model that writes text, only the last token has seen all the others."""
    config = read_json(transformer_folder(folder) / "config.json")
    architecture, *_ = config.get("architectures") or [""]
    return architecture.endswith("ForCausalLM") and config.get("is_causal", True)
