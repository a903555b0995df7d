"""What the embedders share, and the one for images."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from semikernel.core.devices import best_device, require_device
from semikernel.core.errors import InputError
from semikernel.core.images import read_image
from semikernel.core.progress import step, track
from semikernel.core.storable import Storable
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows
from semikernel.embedding.cache import VectorCache
from semikernel.embedding.hub import download, file_digest, fingerprint, locate, model_files

if TYPE_CHECKING:
    from semikernel.embedding.networks import Network

BATCH_SIZE = 32
#: Large photos are decoded at a reduced size, but with sides no shorter than this.
MIN_DECODED_SIDE = 512


class Embedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Storable):
    """Turns cells into unit vectors; an empty or unreadable cell gives zeros.

    Vectors are cached on disk by content and model, a batch at a time. The network is loaded only
    if something is new. `fit` downloads the model if need be; `transform` never does.

    The network runs in bfloat16 where the processor or GPU has instructions for it, which changes
    the vectors slightly. A text model is refused if its pooling is followed by modules other than
    Dense, Dropout, LayerNorm and Normalize.

    Attributes
    ----------
    revision_ : str or None
        The model's commit on the Hub; `None` for a local folder.
    files_ : list of str
        The model's files.
    fingerprint_ : str
        A digest of those files. `transform` refuses a model that has changed.
    n_dimensions_ : int
    """

    _stored = ("revision_", "files_", "fingerprint_", "n_dimensions_")
    noun: ClassVar[str]

    model: str
    device: Any

    def fit(self, X: Rows, y: Any = None) -> Self:
        require_device(self.device)
        folder = download(self.model)
        self.revision_ = None if folder == Path(self.model) else folder.name
        self.files_ = model_files(folder)
        self.fingerprint_ = fingerprint(folder, self.files_)
        self.__dict__.pop("_network", None)
        cells = _cells(X)
        self._learn(folder, cells, y)
        vectors = self._vectors(cells)
        if not vectors:
            raise InputError(f"Found no {self.noun} that can be read. Check the column or folder.")
        self.n_dimensions_ = len(next(iter(vectors.values())))
        return self

    def transform(self, X: Rows) -> Array:
        """A float32 matrix of shape (len(X), n_dimensions_)."""
        check_is_fitted(self)
        cells = _cells(X)
        vectors, zeros = self._vectors(cells), np.zeros(self.n_dimensions_, np.float32)
        for cell in dict.fromkeys(cells):
            if cell and cell not in vectors:
                reason = "it is missing, damaged or in an unknown format"
                warnings.warn(f"Cannot read the {self.noun} {cell}: {reason}.", stacklevel=2)
        return np.array([vectors.get(cell, zeros) for cell in cells]).reshape(-1, len(zeros))

    def download(self) -> None:
        """Fetch the model that `fit` used, as a loaded embedder needs on another computer."""
        download(self.model, self.revision_)

    def set_params(self, **params: Any) -> Self:
        if params.keys() - {"root"}:  # the loaded network follows all the others
            self.__dict__.pop("_network", None)
        return super().set_params(**params)

    @property
    def _n_features_out(self) -> int:
        return self.n_dimensions_

    @property
    def _files(self) -> list[str] | None:
        """Format 1 lists no files. Its embedders read a model as they did when they were fitted."""
        return getattr(self, "files_", None)

    @property
    def _cache_name(self) -> str:
        """Differs wherever the same content may get another vector."""
        return self.fingerprint_

    def _vectors(self, cells: list[str]) -> dict[str, Array]:
        """The vector of each cell that can be read."""
        distinct = [cell for cell in dict.fromkeys(cells) if cell]
        found = zip(distinct, map(self._digest, distinct), strict=True)
        digests = {cell: digest for cell, digest in found if digest}
        cache = VectorCache(self._cache_name)
        known = cache.read(digests.values())
        new = {digest: cell for cell, digest in digests.items() if digest not in known}
        # Decoders silence warnings, and on several threads they may fail to undo that.
        with warnings.catch_warnings():
            for batch in self._embed(new):
                cache.write(batch)
                known |= batch
        return {cell: known[digest] for cell, digest in digests.items() if digest in known}

    def _embed(self, cells: dict[bytes, str]) -> Iterator[dict[bytes, Array]]:
        if all(self._content(cell) is None for cell in cells.values()):
            return
        network = self._loaded_network()
        order = sorted(cells, key=lambda digest: len(cells[digest]))  # like lengths pad little
        batches = [order[start : start + BATCH_SIZE] for start in range(0, len(order), BATCH_SIZE)]

        def prepare(batch: list[bytes]) -> tuple[list[bytes], Any]:
            contents = {d: found for d in batch if (found := self._content(cells[d])) is not None}
            return list(contents), network.prepare(list(contents.values())) if contents else None

        description = f"Embedding {len(cells):,} {self.noun}s"
        for digests, prepared in track(thread_map(prepare, batches), description, len(batches)):
            if digests:
                yield dict(zip(digests, network(prepared), strict=True))

    def _loaded_network(self) -> "Network":
        if "_network" not in vars(self):
            folder = locate(self.model, self.revision_)
            files = self._files or model_files(folder, with_modules=False)
            if fingerprint(folder, files) != self.fingerprint_:
                raise InputError(
                    f"The files of {self.model} are not those that this model was fitted with. "
                    "Restore them, or fit again."
                )
            with step(f"Loading {self.model}"):
                self._network = self._load(folder)
        return self._network

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_network"}

    def _learn(self, folder: Path, cells: list[str], y: Any) -> None:
        """Adapt the model in `folder` to the labels, if this embedder does."""

    def _digest(self, cell: str) -> bytes | None:
        """What the cache knows the cell's content by, or `None` if there is no such content."""
        raise NotImplementedError

    def _content(self, cell: str) -> Any:
        """What the network takes for the cell, or `None` if that cannot be read."""
        raise NotImplementedError

    def _load(self, folder: Path) -> "Network":
        raise NotImplementedError


class ImageEmbedder(Embedder, tag="embedding.ImageEmbedder"):
    """Image files, given by their paths, as vectors.

    Parameters
    ----------
    model
        A name on the Hugging Face Hub, or a local folder.
    root
        The folder from which relative paths start.
    device
        As in `TextEmbedder`.
    """

    noun = "image"

    def __init__(
        self, model: str = "facebook/dinov2-small", root: str = ".", *, device: Any = None
    ) -> None:
        self.model = model
        self.root = root
        self.device = device

    def _digest(self, cell: str) -> bytes | None:
        path = Path(self.root, cell)
        try:
            return file_digest(path) if path.is_file() else None
        except OSError:
            return None

    def _content(self, cell: str) -> Array | None:
        try:
            return read_image(Path(self.root, cell), at_least=MIN_DECODED_SIDE)
        except (OSError, ValueError):
            return None

    def _load(self, folder: Path) -> "Network":
        from semikernel.embedding.networks import ImageNetwork

        return ImageNetwork(folder, best_device(self.device))


def _cells(X: Rows) -> list[str]:
    cells = column_or_1d(np.asarray(X, dtype=object))
    return ["" if pd.isna(cell) else str(cell).strip() for cell in cells]
