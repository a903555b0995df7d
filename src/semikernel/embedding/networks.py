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
from semikernel.embedding.settings import EncoderSettings, read_json, transformer_folder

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
        self.folder, self.device = transformer_folder(folder), device
        is_halved = has_fast_bfloat16(device) and not is_trained  # small steps would round away
        self.dtype = torch.bfloat16 if is_halved else torch.float32
        with _loading_lock, _quiet(), _refusing_unfit_models(self.folder, "load"):
            model, loading = loader.from_pretrained(
                self.folder,
                dtype=self.dtype,
                use_safetensors=True,
                output_loading_info=True,
                ignore_mismatched_sizes=True,  # refused below, in plainer words
                **_NO_REMOTE_CODE,
            )
        if loading["mismatched_keys"]:
            raise InputError(f"The weights in {folder} do not fit its config.json. Get a new copy.")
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

    def run(self, **inputs: torch.Tensor) -> Any:
        """The output of the transformer."""
        with _refusing_unfit_models(self.folder, "run"):
            return self.model(**inputs)


class TextNetwork(Network):
    """Gives the vectors that Sentence Transformers gives, by following the model's settings."""

    def __init__(
        self,
        folder: Path,
        device: torch.device,
        settings: EncoderSettings,
        is_trained: bool = False,
    ) -> None:
        model_type = read_json(transformer_folder(folder) / "config.json").get("model_type")
        loader = AutoModelForTextEncoding if model_type in ENCODER_ALONE else AutoModel
        super().__init__(folder, device, loader, is_trained)
        if self.model.main_input_name != "input_ids" or hasattr(self.model, "vision_model"):
            raise InputError(f"{folder} is not a text model. Name a sentence embedding model.")
        if self.model.config.is_encoder_decoder and model_type not in ENCODER_ALONE + BOTH_HALVES:
            raise InputError(f"{folder} translates or writes texts. Name a model that embeds them.")
        self.settings = settings
        self.tokenizer = _load_tokenizer(self.folder)
        trained_length = settings.max_tokens or self.tokenizer.model_max_length
        self.max_tokens = min(trained_length, _n_positions(self.model), MAX_TOKENS)
        self.pooler = Pooler(settings, self._unpooled_tokens()).to(device)

    @torch.no_grad()
    def set_weights(self, weights: Mapping[str, Array]) -> None:
        """Replace the named parameters of the transformer."""
        for name, value in weights.items():
            self.model.get_parameter(name).copy_(torch.tensor(value))

    def tokenize(self, texts: list[str]) -> Any:
        texts = [self.settings.prompt + text for text in texts]
        return self.tokenizer(
            [text.lower() for text in texts] if self.settings.lower_case else texts,
            padding=True,
            truncation=True,
            max_length=self.max_tokens,
            return_tensors="pt",
        ).to(self.device)

    def pooled(self, prepared: list[str]) -> torch.Tensor:
        inputs = self.tokenize(prepared)
        return self.pooler(self.run(**inputs).last_hidden_state, inputs["attention_mask"])

    def _unpooled_tokens(self) -> int:
        """How many tokens at the start of each text are a prompt that the pooling leaves out."""
        if self.settings.pools_prompt or not self.settings.prompt:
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
        with _refusing_unfit_models(self.folder, "load"):
            self.processor = AutoImageProcessor.from_pretrained(
                self.folder, backend="pil", **_NO_REMOTE_CODE
            )

    def prepare(self, contents: list[Array]) -> torch.Tensor:
        inputs = self.processor(contents, input_data_format="channels_last", return_tensors="pt")
        return inputs["pixel_values"]

    def pooled(self, prepared: torch.Tensor) -> torch.Tensor:
        output = self.run(pixel_values=prepared.to(self.device).to(self.dtype))
        if self.has_trained_pooler and output.get("pooler_output") is not None:
            return output.pooler_output.flatten(1)
        return output.last_hidden_state[:, 0]


def has_fast_bfloat16(device: torch.device) -> bool:
    """With instructions for it, bfloat16 is about three times as fast; without, far slower."""
    if device.type != "cpu":
        return device.type == "cuda" and torch.cuda.is_bf16_supported(False)
    capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()  # older versions do not tell
    return bool(capabilities.get("avx512_bf16"))


def _load_tokenizer(folder: Path) -> Any:
    with _refusing_unfit_models(folder, "load"):
        tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="right", **_NO_REMOTE_CODE)
    # Without its files, Transformers makes a tokenizer to which every word is unknown. One that
    # reads bytes or characters names no files.
    names = set(tokenizer.vocab_files_names.values()) - {"tokenizer_config.json"}
    if names and not any((folder / name).exists() for name in {"tokenizer.json", *names}):
        raise InputError(
            f"{folder} has no tokenizer.json or other vocabulary. Save the model's tokenizer in "
            "that folder too, or name another model."
        )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def _n_positions(model: Any) -> int:
    """The most tokens that the model can tell the positions of."""
    positions = getattr(model.config, "max_position_embeddings", None)
    if positions is None or positions < 0:  # as in T5 and XLNet, whose positions are relative
        return MAX_TOKENS
    # RoBERTa and its kin count positions from the one after that of the padding.
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return positions if padding is None else positions - padding - 1


@contextmanager
def _refusing_unfit_models(folder: Path, action: str) -> Iterator[None]:
    """Where the enclosed call of Transformers fails, the cause lies in the model's files.

    Each of its hundreds of architectures fails in its own way, so no narrower error will do.
    """
    try:
        with device_memory():
            yield
    except (InputError, MemoryError):
        raise
    except SafetensorError as error:
        raise InputError(f"The weights in {folder} are damaged. Get a new copy.") from error
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{folder} needs code of its own, which is never run. Name another model."
            ) from error
        cause = " ".join(str(error).split()).partition(". ")[0].rstrip(".")
        # Transformers asks for timm, SentencePiece and so on with an ImportError.
        remedy = "Install that" if isinstance(error, ImportError) else "Get a new copy"
        raise InputError(
            f"Cannot {action} the model in {folder}: {cause}. {remedy}, or name another model."
        ) from error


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
