"""The cross-domain neural-kernel network (CNKN)."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self, cast

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, cross_entropy

from semikernel.adaptation.base import Domain, DomainAdapter, Side, class_pairs
from semikernel.core.labels import UNLABELED
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.neural.base import KernelNetwork
from semikernel.neural.inputs import ColumnScaler, ScaledInputs, batches
from semikernel.neural.layers import KernelBlock
from semikernel.neural.prediction import evaluate
from semikernel.neural.training import train

SIDES: tuple[Side, Side] = ("source", "target")


class TargetBlock(nn.Module):
    """The target's twin of a source block: the same pooling and Fourier draw, its own weights.

    Where both take equally many inputs, those weights are a correction to the source's.
    """

    def __init__(self, source: KernelBlock, in_features: int) -> None:
        super().__init__()
        self.source = source
        self.affine = nn.Linear(in_features, source.affine.out_features)
        self.is_correction = in_features == source.affine.in_features
        if self.is_correction:
            for parameter in self.affine.parameters():
                nn.init.zeros_(parameter)

    def forward(self, h: Tensor) -> Tensor:
        z = self.affine(h)
        return self.source.activate(z + self.source.affine(h) if self.is_correction else z)


def coupling_loss(source: Tensor, target: Tensor) -> Tensor:
    """The mean over paired rows of ½(1 − cos(h_source, h_target))."""
    return (1 - cosine_similarity(source, target).mean()) / 2


class CrossDomainClassifier(DomainAdapter, KernelNetwork, tag="neural.CrossDomainClassifier"):
    """Classify the target domain X with one stream of kernel blocks for each domain.

    The loss is the cross-entropy of both streams, plus μ times the mean over pairs of
    ½(1 − cos(h_source, h_target)), where h is a stream's last Fourier layer. The streams share
    their Fourier draws and the output layer, so target labels are optional when there are pairs.

    Parameters
    ----------
    coupling
        μ.
    block, depth, width, pieces, rank, gamma, epochs, batch_size, learning_rate, weight_decay, \
device, verbose, unlabeled, random_state
        As in `NeuralKernelClassifier`.

    Attributes
    ----------
    history_ : dict of str to list of float
        The "source", "target" and "coupling" loss of each epoch. A loss with no rows is absent.
    network_ : torch.nn.ModuleDict
        The streams `source` and `target`, and their `output` layer.
    label_distributions_ : ndarray of shape (n, Q)
        Class probabilities of the target's training rows.
    transduction_ : ndarray of shape (n,)
        The given label of each target row, or else its predicted one.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> pairs = [(row, row) for row in range(0, 150, 2)]
    >>> model = CrossDomainClassifier(epochs=100)
    >>> model.fit(X[:, 2:], X_source=X, y_source=y, pairs=pairs).score(X[:, 2:], y) > 0.9
    True
    """

    _stored = ("scalers_",)

    def __init__(
        self,
        block: Literal["hybrid", "average", "maxout", "conv"] = "maxout",
        *,
        coupling: float = 3.0,
        depth: int = 1,
        width: int = 64,
        pieces: int = 2,
        rank: int = 256,
        gamma: float | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float = 5e-3,
        weight_decay: float | None = None,
        device: str | torch.device = "cpu",
        verbose: bool = False,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.block = block
        self.coupling = coupling
        self.depth = depth
        self.width = width
        self.pieces = pieces
        self.rank = rank
        self.gamma = gamma
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.device = device
        self.verbose = verbose
        self.unlabeled = unlabeled
        self.random_state = random_state

    def fit(
        self, X: Rows, y: Any = None, *, X_source: Rows, y_source: Any, pairs: Any = None
    ) -> Self:
        """Train on the target rows X and the source rows.

        Each row of `pairs` is (source row, target row). Without pairs, labeled rows of one class
        are paired. Without target labels either, the columns must be the same: each domain is
        scaled by itself, and the source's weights serve both.
        """
        self._check_parameters()
        source, target, pairs = self._fit_domains(X, y, X_source, y_source, pairs)
        if not len(pairs):
            pairs = class_pairs(source.codes, target.codes, self.random_state)
        domains = dict(zip(SIDES, (source, target), strict=True))
        # The target rows that training covers; with equal columns, the source stands for all.
        is_covered = (target.codes != UNLABELED) | (target.X.shape[1] == source.X.shape[1])
        is_covered[pairs[:, 1]] = True
        covered = {"source": np.arange(len(source.codes)), "target": np.flatnonzero(is_covered)}
        self.scalers_ = {
            side: ColumnScaler(drop_constant=False).fit(domain.X, covered[side])
            for side, domain in domains.items()
        }
        self._train(domains, pairs)
        scores = self._target_scores(target.X)
        self.label_distributions_ = softmax(scores, axis=1)
        self.transduction_ = self._transduce(scores, target.codes)
        return self

    def _project(self, X: Matrix, domain: Side) -> Array:
        return evaluate(self.network_[domain], self.scalers_[domain], X)

    def _class_scores(self, X: Rows) -> Array:
        return self._target_scores(self._check_domain(X))

    def _target_scores(self, X: Matrix) -> Array:
        network = nn.Sequential(self.network_["target"], self.network_["output"])
        return evaluate(network, self.scalers_["target"], X, damp=True)

    def _build(self) -> nn.Module:
        source = self._blocks(*self.scalers_["source"].shape_)
        sizes = [*self.scalers_["target"].shape_] + [self.rank] * (self.depth - 1)
        target = nn.Sequential(*map(TargetBlock, cast(Iterable[KernelBlock], source), sizes))
        output = nn.Linear(self.rank, len(self.classes_))
        return nn.ModuleDict({"source": source, "target": target, "output": output})

    def _train(self, domains: dict[Side, Domain], pairs: Array) -> None:
        labeled = {side: np.flatnonzero(domains[side].codes != UNLABELED) for side in SIDES}
        plan = self._plan(max(map(len, [pairs, *labeled.values()])))
        with self._training() as (network, device):

            def inputs(side: Side, rows: Array) -> ScaledInputs:
                return ScaledInputs(self.scalers_[side], domains[side].X, rows, device)

            def class_losses(side: Side) -> Iterator[Tensor]:
                rows = labeled[side]
                x = inputs(side, rows)
                codes = torch.from_numpy(domains[side].codes[rows]).to(device, torch.long)
                for batch in batches(len(rows), plan.batch_size, device):
                    scores = network["output"](network[side](x[batch]))
                    yield cross_entropy(scores, codes[batch])

            def coupling_losses() -> Iterator[Tensor]:
                x = {side: inputs(side, rows) for side, rows in zip(SIDES, pairs.T, strict=True)}
                for batch in batches(len(pairs), plan.batch_size, device):
                    yield coupling_loss(*(network[side](x[side][batch]) for side in SIDES))

            terms: dict[str, Iterator[Tensor]] = {
                side: class_losses(side) for side in SIDES if len(labeled[side])
            }
            if len(pairs):
                terms["coupling"] = coupling_losses()
            losses = (
                dict(zip(terms, step, strict=True)) for step in zip(*terms.values(), strict=True)
            )
            self.history_ = train(network, losses, plan, {"coupling": self.coupling})
