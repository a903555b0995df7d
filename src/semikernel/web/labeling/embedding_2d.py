"""The page's map: a 2-D embedding of the rows, in which like rows lie together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from semikernel.core.types import Array
from semikernel.graph.neighbors import NeighborIndex
from semikernel.labeling.labels import Labels
from semikernel.labeling.loop import Loop
from semikernel.report.plots import embed_2d
from semikernel.web.labeling.jobs import TopGuesses

#: More points than this add nothing that the eye could see, and would slow the drawing.
MAX_POINTS = 100_000
#: The rows that are laid out by forces. Each other row goes among its nearest of them.
N_LANDMARKS = 6000
_N_NEAREST = 3
#: The class of a point with neither a label nor a guess, and the state of a labeled point.
NO_CLASS, LABELED = 0xFFFF, 255


@dataclass(frozen=True)
class Embedding2D:
    """Some or all rows, in random order, and their places in the unit square."""

    rows: Array
    places: Array

    def packed(self, labels: Labels, guesses: TopGuesses, numbers: Mapping[str, int]) -> bytes:
        """Five arrays in a row: row, x, y, class, and confidence in percent or LABELED."""

        def id_of(label: Any) -> int:
            return numbers.get(str(label), NO_CLASS)  # the guesses may be older than a merge

        ids = np.full(len(labels.y), NO_CLASS)
        states = np.zeros(len(labels.y))
        if guesses.classes:
            ids = np.array([id_of(label) for label in guesses.classes])[guesses.places[:, 0]]
            states = (100 * guesses.probabilities[:, 0]).round()
            ids[labels.audit], states[labels.audit] = NO_CLASS, 0
        ids[labels.is_labeled] = [id_of(label) for label in labels.y[labels.is_labeled]]
        states[labels.is_labeled] = LABELED
        parts = self.rows, *self.places.T, ids[self.rows], states[self.rows]
        types = "<u4", "<f4", "<f4", "<u2", "u1"
        return b"".join(
            part.astype(kind).tobytes() for part, kind in zip(parts, types, strict=True)
        )


def map_rows(loop: Loop) -> Embedding2D:
    """Lay out the rows as the latest model sees them, or without one, as they are."""
    random = np.random.default_rng(loop.random_state)
    rows = random.permutation(len(loop.index))[:MAX_POINTS]
    points = (loop.latest.model.project(loop.X) if loop.latest else loop.index.coordinates)[rows]
    if len(rows) < 3 or not np.ptp(points, axis=0).any():
        return Embedding2D(rows, random.random((len(rows), 2)))
    places = np.nan_to_num(embed_2d(points[:N_LANDMARKS]), nan=0.5)
    if len(rows) > N_LANDMARKS:
        search = NeighborIndex().fit(points[:N_LANDMARKS])
        places = np.vstack(
            [places, _among(places, search.query(points[N_LANDMARKS:], _N_NEAREST)[1])]
        )
    return Embedding2D(rows, places)


def _among(places: Array, nearest: Array) -> Array:
    """Near each row's nearest landmark, toward the next ones, but never out into an empty gap."""
    random = np.random.default_rng(0)
    offsets = places[nearest] - places[nearest[:, :1]]
    spacing = len(places) ** -0.5
    offsets *= np.linalg.norm(offsets, axis=2, keepdims=True) < 3 * spacing
    weights = random.dirichlet(np.ones(_N_NEAREST), len(nearest))
    scatter = random.normal(0, spacing / 4, (len(nearest), 2))
    return places[nearest[:, 0]] + np.einsum("ij,ijk->ik", weights, offsets) + scatter
