"""Running pretrained networks. This is the only module here that imports PyTorch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from semikernel.core.errors import InputError
from semikernel.core.extras import needs_extra
from semikernel.core.types import Array

with needs_extra("embed"):
    import torch
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer
    from transformers.utils import logging

MAX_TOKENS = 512
_NO_REMOTE_CODE: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


class Network:
    """A model on the fastest device there is. `prepare` may run on several threads at once."""

    def __init__(self, folder: Path) -> None:
        self.device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        self.dtype = torch.bfloat16 if _has_fast_bfloat16() else torch.float32
        with _quiet():
            model, loading = AutoModel.from_pretrained(
                folder,
                dtype=self.dtype,
                use_safetensors=True,
                output_loading_info=True,
                **_NO_REMOTE_CODE,
            )
        # Weights that the files lack are drawn at random, as the pooler of a classifier often is.
        random_parts = {name.partition(".")[0] for name in loading["missing_keys"]}
        if random_parts - {"pooler"}:
            raise InputError(f"{folder} lacks weights for {min(random_parts)}. Use another model.")
        self.has_trained_pooler = not random_parts
        self.model = model.to(self.device)

    def prepare(self, contents: list[Any]) -> Any:
        return contents

    @torch.inference_mode()
    def __call__(self, prepared: Any) -> Array:
        """One vector of unit length for each content."""
        return torch.nn.functional.normalize(self._pooled(prepared).float()).cpu().numpy()

    def _pooled(self, prepared: Any) -> torch.Tensor:
        raise NotImplementedError


class TextNetwork(Network):
    """Pools tokens as the model's Sentence Transformers settings say, or else by their mean."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        if self.model.main_input_name != "input_ids" or hasattr(self.model, "vision_model"):
            raise InputError(f"{folder} is not a text model. Name a sentence embedding model.")
        self.tokenizer = AutoTokenizer.from_pretrained(
            folder, padding_side="right", **_NO_REMOTE_CODE
        )
        trained_length = _settings(folder / "sentence_bert_config.json").get("max_seq_length")
        self.max_tokens = min(trained_length or self.tokenizer.model_max_length, MAX_TOKENS)
        self.pooling = _settings(folder / "1_Pooling" / "config.json")

    def _pooled(self, prepared: list[str]) -> torch.Tensor:
        inputs = self.tokenizer(
            prepared, padding=True, truncation=True, max_length=self.max_tokens, return_tensors="pt"
        ).to(self.device)
        tokens, mask = self.model(**inputs).last_hidden_state.float(), inputs["attention_mask"]
        mode = self.pooling.get("pooling_mode")
        if mode == "cls" or self.pooling.get("pooling_mode_cls_token"):
            return tokens[:, 0]
        if mode == "lasttoken" or self.pooling.get("pooling_mode_lasttoken"):
            return tokens[torch.arange(len(tokens)), mask.sum(dim=1) - 1]
        return (tokens * mask[..., None]).sum(dim=1)


class ImageNetwork(Network):
    """Takes the model's pooled output, or else its class token."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.model = getattr(self.model, "vision_model", self.model)  # as in CLIP and SigLIP
        if self.model.main_input_name != "pixel_values":
            raise InputError(f"{folder} is not an image model. Name one such as DINOv2 or CLIP.")
        self.processor = AutoImageProcessor.from_pretrained(
            folder, backend="pil", **_NO_REMOTE_CODE
        )

    def prepare(self, contents: list[Array]) -> torch.Tensor:
        inputs = self.processor(contents, input_data_format="channels_last", return_tensors="pt")
        return inputs["pixel_values"]

    def _pooled(self, prepared: torch.Tensor) -> torch.Tensor:
        output = self.model(pixel_values=prepared.to(self.device).to(self.dtype))
        if self.has_trained_pooler and output.get("pooler_output") is not None:
            return output.pooler_output.flatten(1)
        return output.last_hidden_state[:, 0]


def _has_fast_bfloat16() -> bool:
    """With instructions for it, bfloat16 is about three times as fast; without, far slower."""
    if torch.accelerator.is_available():
        return torch.cuda.is_available() and torch.cuda.is_bf16_supported(False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _settings(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}


@contextmanager
def _quiet() -> Iterator[None]:
    """Hold back the progress bar and load report of Transformers, and restore its settings."""
    verbosity, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bar:
            logging.enable_progress_bar()
