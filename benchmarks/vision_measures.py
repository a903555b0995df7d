"""The marks and the measures of the segmentation benchmark."""

import numpy as np
import scipy.sparse as sp
from scipy import ndimage
from scipy.sparse.csgraph import maximum_flow
from scipy.spatial import KDTree
from skimage.metrics import variation_of_information
from skimage.morphology import thin


def draw_marks(human, seed):
    """Three random interior pixels in each region that covers 2% or more."""
    random = np.random.default_rng(seed)
    marks = np.zeros(human.shape, int)
    large = np.flatnonzero(np.bincount(human.ravel()) >= 0.02 * human.size)
    for label, region in enumerate(large, 1):
        depth = ndimage.distance_transform_cdt(np.pad(human == region, 1))[1:-1, 1:-1]
        interior = np.flatnonzero(depth >= min(3, depth.max()))
        marks.flat[random.choice(interior, 3, replace=False)] = label
    return marks


def information(mask, humans):
    """Variation of information in bits, averaged over the human segmentations."""
    return float(np.mean([variation_of_information(human, mask).sum() for human in humans]))


def boundary_f(mask, human_boundaries):
    """The F-measure of boundary pixels matched one to one within 0.75% of the diagonal."""
    padded = np.pad(mask, (0, 1), mode="edge")
    edges = (mask != padded[1:, :-1]) | (mask != padded[:-1, 1:]) | (mask != padded[1:, 1:])
    if not edges.any():
        return 0.0
    found = KDTree(np.argwhere(thin(edges)))
    scores = []
    for boundary in human_boundaries:
        drawn = KDTree(np.argwhere(boundary))
        matched = _matching_size(found, drawn, 0.0075 * np.hypot(*mask.shape))
        scores.append(2 * matched / (found.n + drawn.n))
    return float(np.mean(scores))


def _matching_size(first, second, radius):
    """As a flow problem: scipy's maximum_bipartite_matching takes minutes on long thin curves."""
    pairs = first.sparse_distance_matrix(second, radius, output_type="ndarray")
    source, sink = first.n + second.n, first.n + second.n + 1
    tails = np.r_[np.full(first.n, source), pairs["i"], first.n : source]
    heads = np.r_[: first.n, first.n + pairs["j"], np.full(second.n, sink)]
    capacities = sp.csr_array((np.ones(len(tails), np.int32), (tails, heads)), (sink + 1, sink + 1))
    return maximum_flow(capacities, source, sink).flow_value


def iou(found, truth):
    return float((found & truth).sum() / (found | truth).sum())
