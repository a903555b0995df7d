"""Texts as vectors, from a pretrained encoder that may be tuned on labels."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from semikernel.core.devices import best_device
from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED, LabelEncoder
from semikernel.core.progress import step
from semikernel.core.rows import draw_seed
from semikernel.core.types import Array, Rows, Seed
from semikernel.embedding import tuning
from semikernel.embedding.cache import TUNED_PREFIX, drop_old_tunings
from semikernel.embedding.embedders import Embedder
from semikernel.embedding.settings import format_1_settings, read_settings

if TYPE_CHECKING:
    from semikernel.embedding.networks import TextNetwork

#: Time and memory of tuning grow with the length, so a tuned encoder reads no more tokens.
MAX_TUNED_TOKENS = 128


class TextEmbedder(Embedder, tag="embedding.TextEmbedder"):
    """Texts as vectors. A text is cut at the model's length, 512 tokens at most.

    Parameters
    ----------
    model
        A name on the Hugging Face Hub, or a local folder.
    tune
        Whether to tune the encoder on the labels and the unlabeled texts. As a column's type in
        `SemiKernelClassifier`, the tuned encoder joins the untuned one in the mix. By itself, the
        embedder takes the labels as the `y` of `fit`. A tuned encoder reads 128 tokens at most.
    prompt
        What is put before each text, such as "query: " for E5 models. By default, the prompt that
        the model's settings name as their default, if any.
    device
        Where the network runs, such as "cpu" or "cuda:1". By default, a GPU if there is one.
    unlabeled, random_state
        For tuning: the value in `y` that marks an unlabeled text, and the seed.

    Attributes
    ----------
    classes_ : ndarray of shape (Q,)
        This and the following are there only after tuning.
    tuned_weights_ : dict of str to ndarray
        The parameters that replace the model's own.
    held_out_scores_ : ndarray of shape (labeled texts, Q)
        The `class_scores` of each labeled text, from an encoder that was tuned without it. Judge
        the tuning by these: the tuned vectors of the labeled texts give their labels away.
    """

    noun = "text"
    _stored = ("classes_", "tuned_weights_", "tuned_digest_", "head_")

    def __init__(
        self,
        model: str = "sentence-transformers/all-MiniLM-L6-v2",
        *,
        tune: bool = False,
        prompt: str | None = None,
        device: Any = None,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.model = model
        self.tune = tune
        self.prompt = prompt
        self.device = device
        self.unlabeled = unlabeled
        self.random_state = random_state

    def class_scores(self, X: Rows) -> Array:
        """After tuning: each class's probability minus its share of the labels, uncalibrated."""
        check_is_fitted(self, "head_", msg="%(name)s has class scores only after tuning.")
        return tuning.class_scores(np.asarray(self.transform(X)), self.head_)

    def _learn(self, folder: Path, cells: list[str], y: Any) -> None:
        for name in (*TextEmbedder._stored, "held_out_scores_"):
            self.__dict__.pop(name, None)
        if not self.tune:
            return
        if y is None:
            raise InputError("`tune=True` needs labels. Pass them to fit as y.")
        check_consistent_length(cells, y)
        labels = LabelEncoder(self.unlabeled).fit(y)
        texts, codes, n_classes = np.array(cells, object), labels.encode(y), len(labels.classes_)
        is_filled, is_labeled = texts != "", codes != UNLABELED
        if len(np.unique(codes[is_filled & is_labeled])) < 2:
            raise InputError("`tune=True` needs labeled texts of two classes or more.")

        with step(f"Loading {self.model}"):
            network = self._network_of(folder, is_trained=True)
        from semikernel.embedding.trainer import Trainer

        seed = draw_seed(self.random_state)
        tuned = tuning.tune(Trainer(network), texts[is_filled], codes[is_filled], n_classes, seed)
        self.classes_, self.tuned_weights_, self.head_ = labels.classes_, tuned.weights, tuned.head
        digest = hashlib.sha256(b"".join(value.tobytes() for value in tuned.weights.values()))
        self.tuned_digest_ = digest.hexdigest()[:32]
        self.held_out_scores_ = np.zeros((is_labeled.sum(), n_classes))
        self.held_out_scores_[is_filled[is_labeled]] = tuned.held_out
        drop_old_tunings()

    @property
    def _is_tuned(self) -> bool:
        return hasattr(self, "tuned_weights_")

    @property
    def _cache_name(self) -> str:
        if self._files is None:
            return self.fingerprint_
        name = f"{self.fingerprint_}-{hashlib.sha256(ascii(self.prompt).encode()).hexdigest()[:16]}"
        return f"{TUNED_PREFIX}{self.tuned_digest_}-{name}" if self._is_tuned else name

    def _digest(self, cell: str) -> bytes:
        return hashlib.sha256(cell.encode(errors="replace")).digest()

    def _content(self, cell: str) -> str:
        return cell

    def _load(self, folder: Path) -> "TextNetwork":
        network = self._network_of(folder, is_trained=False)
        if self._is_tuned:
            network.set_weights(self.tuned_weights_)
        return network

    def _network_of(self, folder: Path, is_trained: bool) -> "TextNetwork":
        from semikernel.embedding.networks import TextNetwork

        settings = read_settings(folder, self.prompt) if self._files else format_1_settings(folder)
        network = TextNetwork(folder, best_device(self.device), settings, is_trained)
        if is_trained or self._is_tuned:
            network.max_tokens = min(network.max_tokens, MAX_TUNED_TOKENS)
        return network
