"""Running pretrained networks. Importing this loads PyTorch, so the embedders do it late."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from semikernel.core.devices import device_memory
from semikernel.core.errors import InputError, needs_extra
from semikernel.core.types import Array
from semikernel.embedding.recipe import Recipe, read_settings

with needs_extra("embed"):
    import torch
    from transformers import AutoImageProcessor, AutoModel, AutoModelForTextEncoding, AutoTokenizer
    from transformers.utils import logging

    from semikernel.embedding.pooling import Pooler

MAX_TOKENS = 512
#: Models with an encoder and a decoder, by what Sentence Transformers runs of them.
ENCODER_ALONE, BOTH_HALVES = ("t5", "mt5", "umt5"), ("bart", "mbart", "led", "mvp", "plbart")
_NO_REMOTE_CODE: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
# While it loads a model, Transformers changes settings of the whole process.
_loading_lock = threading.Lock()


class Network:
    """A model on a device. `prepare` may run on several threads at once."""

    def __init__(
        self, folder: Path, device: torch.device, loader: Any = AutoModel, is_trained: bool = False
    ) -> None:
        self.device = device
        is_halved = has_fast_bfloat16(device) and not is_trained  # small steps would round away
        self.dtype = torch.bfloat16 if is_halved else torch.float32
        try:
            with _loading_lock, _quiet():
                model, loading = loader.from_pretrained(
                    folder,
                    dtype=self.dtype,
                    use_safetensors=True,
                    output_loading_info=True,
                    **_NO_REMOTE_CODE,
                )
        except SafetensorError as error:
            raise InputError(f"The weights in {folder} are damaged. Get a new copy.") from error
        # Weights that the files lack are drawn at random, as the pooler of a classifier often is.
        random_parts = {name.partition(".")[0] for name in loading["missing_keys"]}
        if random_parts - {"pooler"}:
            raise InputError(f"{folder} lacks weights for {min(random_parts)}. Use another model.")
        self.has_trained_pooler = not random_parts
        with device_memory():
            self.model = model.to(device)

    def prepare(self, contents: list[Any]) -> Any:
        return contents

    @torch.inference_mode()
    @device_memory()
    def __call__(self, prepared: Any) -> Array:
        """One vector of unit length for each content."""
        return torch.nn.functional.normalize(self.pooled(prepared).float()).cpu().numpy()

    def pooled(self, prepared: Any) -> torch.Tensor:
        raise NotImplementedError


class TextNetwork(Network):
    """Gives the vectors that Sentence Transformers gives, by following the model's recipe."""

    def __init__(
        self, folder: Path, device: torch.device, recipe: Recipe, is_trained: bool = False
    ) -> None:
        model_type = read_settings(folder / "config.json").get("model_type")
        loader = AutoModelForTextEncoding if model_type in ENCODER_ALONE else AutoModel
        super().__init__(folder, device, loader, is_trained)
        if self.model.main_input_name != "input_ids" or hasattr(self.model, "vision_model"):
            raise InputError(f"{folder} is not a text model. Name a sentence embedding model.")
        if self.model.config.is_encoder_decoder and model_type not in ENCODER_ALONE + BOTH_HALVES:
            raise InputError(f"{folder} translates or writes texts. Name a model that embeds them.")
        self.recipe = recipe
        self.tokenizer = AutoTokenizer.from_pretrained(
            folder, padding_side="right", **_NO_REMOTE_CODE
        )
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        positions = getattr(self.model.config, "max_position_embeddings", MAX_TOKENS)
        trained_length = recipe.max_tokens or self.tokenizer.model_max_length
        self.max_tokens = min(trained_length, positions, MAX_TOKENS)
        self.pooler = Pooler(recipe, self._unpooled_tokens()).to(device)

    @torch.no_grad()
    def set_weights(self, weights: Mapping[str, Array]) -> None:
        """Replace the named parameters of the transformer."""
        for name, value in weights.items():
            self.model.get_parameter(name).copy_(torch.tensor(value))

    def tokenize(self, texts: list[str]) -> Any:
        texts = [self.recipe.prompt + text for text in texts]
        return self.tokenizer(
            [text.lower() for text in texts] if self.recipe.lower_case else texts,
            padding=True,
            truncation=True,
            max_length=self.max_tokens,
            return_tensors="pt",
        ).to(self.device)

    def pooled(self, prepared: list[str]) -> torch.Tensor:
        inputs = self.tokenize(prepared)
        return self.pooler(self.model(**inputs).last_hidden_state, inputs["attention_mask"])

    def _unpooled_tokens(self) -> int:
        """How many tokens at the start of each text are a prompt that the pooling leaves out."""
        if self.recipe.pools_prompt or not self.recipe.prompt:
            return 0
        (tokens,) = self.tokenize([""])["input_ids"].tolist()
        return len(tokens) - (tokens[-1] in self.tokenizer.all_special_ids)


class ImageNetwork(Network):
    """Takes the model's pooled output, or else its class token."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        super().__init__(folder, device)
        self.model = getattr(self.model, "vision_model", self.model)  # as in CLIP and SigLIP
        if self.model.main_input_name != "pixel_values":
            raise InputError(f"{folder} is not an image model. Name one such as DINOv2 or CLIP.")
        self.processor = AutoImageProcessor.from_pretrained(
            folder, backend="pil", **_NO_REMOTE_CODE
        )

    def prepare(self, contents: list[Array]) -> torch.Tensor:
        inputs = self.processor(contents, input_data_format="channels_last", return_tensors="pt")
        return inputs["pixel_values"]

    def pooled(self, prepared: torch.Tensor) -> torch.Tensor:
        output = self.model(pixel_values=prepared.to(self.device).to(self.dtype))
        if self.has_trained_pooler and output.get("pooler_output") is not None:
            return output.pooler_output.flatten(1)
        return output.last_hidden_state[:, 0]


def has_fast_bfloat16(device: torch.device) -> bool:
    """With instructions for it, bfloat16 is about three times as fast; without, far slower."""
    if device.type != "cpu":
        return device.type == "cuda" and torch.cuda.is_bf16_supported(False)
    capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()  # older versions do not tell
    return bool(capabilities.get("avx512_bf16"))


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
