"""Hybrid and deep neural-kernel networks, for rows and images."""

import math
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import softmax
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from semikernel.core.blocks import map_blocks
from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED
from semikernel.core.rows import check_rows
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.neural.base import KernelNetwork, check_choice
from semikernel.neural.inputs import (
    ColumnScaler,
    ImageScaler,
    InputScaler,
    ScaledInputs,
    augment_images,
    batches,
)
from semikernel.neural.layers import conv_front_end
from semikernel.neural.prediction import evaluate, numpy_scores
from semikernel.neural.training import TrainingPlan, train

#: From this many labeled rows, early_stopping="auto" holds some out.
MANY_LABELS = 10_000
VALIDATION_SHARE, MAX_VALIDATION_ROWS = 0.1, 2000
#: From this many up to MANY_LABELS, two short runs choose between a light and a heavy decay.
MIN_TRIAL_LABELS, TRIAL_SHARE, HEAVY_DECAY = 200, 0.25, 8
MAX_IMAGE_BATCH = 128
#: From this many rows `predict` works in float32, whose scores err by far less than a close call.
MANY_QUERIES, CLOSE_CALL = 1000, 0.01


class NeuralKernelClassifier(
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    KernelNetwork,
    tag="neural.NeuralKernelClassifier",
):
    """s = W·h + b, where h comes from a stack of kernel blocks, trained on cross-entropy.

    X holds rows of shape (n, d), or images of shape (n, height, width) or (n, height, width,
    channels), in any units. The labeled rows train the network; all rows set the scaling.

    For training, sparse rows are made dense a batch at a time. Training on a CPU lets matrix
    products round to bfloat16, unless `torch.backends.fp32_precision` is set.

    Parameters
    ----------
    block
        How a block pools its affine maps before the Fourier map. "hybrid" has only one.
    depth
        Number of blocks.
    width, pieces, rank, gamma
        The size and kernel of each block; see `KernelBlock`. By default `gamma` is
        1 / `width`; without a front end, times the fourth root of the thousands of labeled rows.
    front_end
        A `torch.nn.Module` to run before the blocks. A copy of it is trained, on scaled rows or
        on images as (n, channels, height, width). A model that has one cannot be saved.
    channels
        The convolutions that images pass when there is no `front_end`; see `conv_front_end`.
    augment
        Training images are shifted by up to a tenth of their size; "mirror" also flips half.
    epochs, batch_size, learning_rate, weight_decay
        Settings of AdamW, whose rate rises to `learning_rate` and falls back to 0. By default,
        training takes 20 epochs, or as many as make 700 steps. A batch is the power of two nearest
        to 1.5·√n for n labeled rows, from 32 to 1,024, or to 128 for images. The decay is
        4 / (`learning_rate` × steps), counting at least 700 steps, and up to four times that under
        300 rows. On a table with 200 to 10,000 labeled rows, two short runs choose between that
        decay and eight times as much.
    early_stopping
        Whether to hold out a tenth of the labeled rows, 2,000 at most, and keep the epoch that
        does best on them. "auto" does so from 10,000 labeled rows.
    patience
        Stop after this many epochs without a better validation loss; half of `epochs` by default.
    class_weight
        "balanced", or a weight for each class.
    device
        Where to train and predict, such as "cuda". A loaded model predicts on the CPU of a
        machine that lacks it.
    verbose
        Whether to draw a progress bar on a terminal.
    unlabeled
        The value in `y` that marks an unlabeled row.
    random_state
        Seeds all draws. PyTorch's own random state is left as it was.

    Attributes
    ----------
    history_ : dict of str to list of float
        The "training" loss of each epoch, and the "validation" loss if rows are held out.
    gamma_, weight_decay_ : float
        The values that were used.
    network_ : torch.nn.Sequential
        `front_end` if there is one, `blocks` and `output`. It takes `scaler_.transform(X)`.
    label_distributions_ : ndarray of shape (n, Q)
        Class probabilities of the training rows.
    transduction_ : ndarray of shape (n,)
        The given label of each training row, or else its predicted one.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = NeuralKernelClassifier(epochs=100).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    _stored = ("scaler_", "weight_decay_")

    def __init__(
        self,
        block: Literal["hybrid", "average", "maxout", "conv"] = "maxout",
        *,
        depth: int = 2,
        width: int = 64,
        pieces: int = 2,
        rank: int = 256,
        gamma: float | None = None,
        front_end: nn.Module | None = None,
        channels: Sequence[int] = (32, 64, 128),
        augment: Literal["shift", "mirror"] | None = "shift",
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float = 5e-3,
        weight_decay: float | None = None,
        early_stopping: bool | Literal["auto"] = "auto",
        patience: int | None = None,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        device: str | torch.device = "cpu",
        verbose: bool = False,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.block = block
        self.depth = depth
        self.width = width
        self.pieces = pieces
        self.rank = rank
        self.gamma = gamma
        self.front_end = front_end
        self.channels = channels
        self.augment = augment
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.early_stopping = early_stopping
        self.patience = patience
        self.class_weight = class_weight
        self.device = device
        self.verbose = verbose
        self.unlabeled = unlabeled
        self.random_state = random_state

    def fit(self, X: Rows, y: Any) -> Self:
        self._check_parameters()
        X = check_rows(self, X, reset=True, allow_nd=True)
        codes = self._fit_labels(X, y, semi_supervised=False)
        labeled = np.flatnonzero(codes != UNLABELED)
        self.scaler_ = self._fit_scaler(X, labeled)
        is_held = self._validation_rows(codes[labeled])
        plan = self._choose_plan(X, labeled[~is_held], codes[labeled[~is_held]])
        self._train(X, labeled, codes[labeled], is_held, plan)
        self.weight_decay_ = plan.weight_decay
        scores = self._damped_scores(X)
        self.label_distributions_ = softmax(scores, axis=1)
        self.transduction_ = self._transduce(scores, codes)
        return self

    def predict(self, X: Rows) -> Array:
        """The most likely class of each row."""
        X = self._check_new(X)
        if not self._suits_numpy(X):
            return self.classes_[evaluate(self.network_, self.scaler_, X).argmax(axis=1)]
        # float32 is faster, and close calls are decided again as `predict_proba` decides them.
        scores = numpy_scores(self.network_, self.scaler_, X, np.float32)
        second, best = np.sort(scores)[:, -2:].T
        if len(close := np.flatnonzero(best - second < CLOSE_CALL)):
            scores[close] = evaluate(self.network_, self.scaler_, X[close])
        return self.classes_[scores.argmax(axis=1)]

    def transform(self, X: Rows) -> Array:
        """The learned features: the output of the last block, of shape (n, rank)."""
        X = self._check_new(X)
        return evaluate(self.network_[:-1], self.scaler_, X)

    @property
    def _n_features_out(self) -> int:
        return int(self.weights_["output.weight"].shape[1])

    def _class_scores(self, X: Rows) -> Array:
        return self._damped_scores(self._check_new(X))

    def _damped_scores(self, X: Matrix) -> Array:
        if not (sp.issparse(X) and self._suits_numpy(X)):
            return evaluate(self.network_, self.scaler_, X, damp=True)
        scores = numpy_scores(self.network_, self.scaler_, X, np.float64)
        in_range = map_blocks(self.scaler_.in_range, X, width=X.shape[1])
        return scores * in_range[:, None]

    def _suits_numpy(self, X: Matrix) -> bool:
        """Only a network on the processor and without a front end is kept in float64."""
        is_plain = next(self.network_.parameters()).dtype == torch.float64
        return is_plain and X.shape[0] >= MANY_QUERIES

    def _check_new(self, X: Rows) -> Matrix:
        check_is_fitted(self, "weights_")
        X = check_rows(self, X, reset=False, allow_nd=True)
        if (X.ndim > 2) != isinstance(self.scaler_, ImageScaler):
            fitted_on = "rows" if X.ndim > 2 else "images"
            raise InputError(f"X has shape {X.shape}, but the model was fitted on {fitted_on}.")
        return X

    def _fit_scaler(self, X: Matrix, labeled: Array) -> InputScaler:
        if X.ndim > 2:
            return ImageScaler().fit(X)
        return ColumnScaler(drop_constant=self.front_end is None).fit(X, labeled)

    def _build(self) -> nn.Module:
        shape, parts = self.scaler_.shape_, OrderedDict[str, nn.Module]()
        if self.front_end is not None:
            parts["front_end"] = nn.Sequential(deepcopy(self.front_end), nn.Flatten())
        elif len(shape) > 1:
            parts["front_end"] = conv_front_end(shape, self.channels)
        with torch.no_grad():
            front_end = nn.Sequential(parts).to("cpu", torch.float).eval()
            in_features = front_end(torch.zeros(2, *shape, dtype=torch.float)).shape[1]
        parts["blocks"] = self._blocks(in_features)
        parts["output"] = nn.Linear(self.rank, len(self.classes_))
        return nn.Sequential(parts)

    def _choose_plan(self, X: Matrix, rows: Array, codes: Array) -> TrainingPlan:
        plan = self._plan(len(rows), MAX_IMAGE_BATCH) if X.ndim > 2 else self._plan(len(rows))
        plan = replace(plan, patience=self.patience or math.ceil(plan.epochs / 2))
        is_small_table = X.ndim == 2 and MIN_TRIAL_LABELS <= len(rows) < MANY_LABELS
        if self.weight_decay is not None or not is_small_table:
            return plan
        is_held = _share_of_each_class(codes, TRIAL_SHARE, self.random_state)

        def last_validation_loss(candidate: TrainingPlan) -> float:
            short = replace(candidate, rows=(~is_held).sum(), epochs=math.ceil(plan.epochs / 2))
            self._train(X, rows, codes, is_held, replace(short, patience=math.inf))
            return self.history_["validation"][-1]

        heavy = replace(plan, weight_decay=HEAVY_DECAY * plan.weight_decay)
        return min(plan, heavy, key=last_validation_loss) if is_held.any() else plan

    def _validation_rows(self, codes: Array) -> Array:
        is_automatic = self.early_stopping == "auto"
        is_wanted = len(codes) >= MANY_LABELS if is_automatic else self.early_stopping
        share = min(VALIDATION_SHARE, MAX_VALIDATION_ROWS / len(codes)) if is_wanted else 0
        is_held = _share_of_each_class(codes, share, self.random_state)
        if is_wanted and not is_automatic and not is_held.any():
            raise InputError(
                "Early stopping needs a class with 10 labeled rows. Use `early_stopping=False`."
            )
        return is_held

    def _train(
        self, X: Matrix, rows: Array, codes: Array, is_held: Array, plan: TrainingPlan
    ) -> None:
        order = np.argsort(is_held, kind="stable")  # the held rows come last
        row_weights = compute_sample_weight(self.class_weight, self.classes_[codes])
        # More rows bear a narrower kernel, unless a front end supplies the detail.
        has_front_end = X.ndim > 2 or self.front_end is not None
        gamma_factor = 1 if has_front_end else max(plan.rows / 1000, 1) ** 0.25
        with self._training(gamma_factor) as (network, device):
            inputs = ScaledInputs(self.scaler_, X, rows[order], device)
            targets = torch.from_numpy(codes[order]).to(device, torch.long)
            weights = torch.from_numpy(row_weights[order] / row_weights.mean()).float().to(device)

            def row_losses(batch: Tensor) -> Tensor:
                x = inputs[batch]
                if network.training and x.ndim > 2 and self.augment:
                    x = augment_images(x, mirror=self.augment == "mirror")
                return weights[batch] * cross_entropy(network(x), targets[batch], reduction="none")

            @torch.no_grad()
            def validation_loss() -> float:
                held = torch.arange(plan.rows, len(rows), device=device).split(plan.batch_size)
                return torch.cat([row_losses(batch) for batch in held]).mean().item()

            steps = batches(plan.rows, plan.batch_size, device)
            losses = ({"training": row_losses(batch).mean()} for batch in steps)
            validate = validation_loss if is_held.any() else None
            self.history_ = train(network, losses, plan, validation_loss=validate)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("augment", self.augment, ["shift", "mirror", None])
        check_choice("early_stopping", self.early_stopping, ["auto", True, False])
        if not isinstance(self.front_end, nn.Module | None):
            raise TypeError(f"front_end must be a torch.nn.Module; got {self.front_end!r}.")
        if np.ndim(self.channels) != 1 or min(self.channels, default=0) < 1:
            raise InputError(f"`channels=` must be counts such as (32, 64); got {self.channels!r}.")


def _share_of_each_class(codes: Array, share: float, random_state: Seed) -> Array:
    """Mark random rows, rounding down so that rare classes keep theirs."""
    random, is_marked = check_random_state(random_state), np.zeros(len(codes), bool)
    for code in np.unique(codes):
        members = np.flatnonzero(codes == code)
        is_marked[random.permutation(members)[: int(share * len(members))]] = True
    return is_marked
