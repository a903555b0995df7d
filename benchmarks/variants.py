"""The variants of the ablation: for each task, what is switched off or made neutral."""

from functools import partial
from typing import NamedTuple

import numpy as np

from semikernel.auto.calibration.calibrator import LogitCalibrator
from semikernel.auto.index import views
from semikernel.auto.index.candidates import GRAPH_COLUMNS, SPECTRAL
from semikernel.auto.members import standard_members
from semikernel.auto.members.forest import Forest

TABLES, TEXTS, NUMBERS = ("tables",), ("texts",), ("numbers", "book", "merged classes")
NEVER, ALWAYS = 1e9, 1e-9


class Variant(NamedTuple):
    name: str
    #: New values, by their names under `semikernel.auto`, or under `semikernel` for evaluation.
    changes: dict
    #: The kinds of sets on which it can make a difference; all if none is given.
    kinds: tuple = ()


def without_view(name):
    def others(*arguments):
        return {k: view for k, view in views.standard_views(*arguments).items() if k != name}

    return {"index.row_index.standard_views": others}


def silent(data):
    return lambda rows: np.zeros((len(rows.columns), 5))


def no_directions(rows, probabilities):
    return np.zeros((rows.shape[1], 1))


def without_member(name):
    def others(index):
        return [member for member in standard_members(index) if name not in member.name]

    return {"classifier.standard_members": others}


def weightless_forest(odds, *arguments):
    """The trees still tell the metric which columns matter."""
    return Forest(ALWAYS, *arguments)


def spectral(**changes):
    return {"index.candidates.SPECTRAL": SPECTRAL | changes}


def without_metric(X, probabilities):
    return views.principal_axes(X, GRAPH_COLUMNS)


MIXED = *TABLES, "numbers"
NO_TREES = {"members.standard.Forest": weightless_forest}
CLASSIFYING = [
    Variant("No view on the columns' own scale", without_view(views.OWN_SCALE), NUMBERS),
    Variant("No cosine view", without_view(views.COSINE), NUMBERS),
    Variant("No whitened view", without_view(views.WHITENED), NUMBERS),
    Variant("No denoised view", without_view(views.DENOISED), NUMBERS),
    Variant("Denoised view at even odds", {"index.row_index.MAX_DENOISED_ODDS": 1}, NUMBERS),
    Variant("Extreme rows set the axes", {"index.views.EXTREME_RATIO": NEVER}, MIXED),
    Variant("Neighbors need not be mutual", spectral(mutual=False), NUMBERS),
    Variant("Spectrum to the power 1", spectral(power=1), NUMBERS),
    Variant("One level of noise", {"members.gaussian_process.NOISES": np.array([0.1])}, NUMBERS),
    Variant("Views that repeat others too", {"index.row_index.MAX_LIKENESS": NEVER}, NUMBERS),
    Variant("Ten times the whitening's ridge", {"index.views.WHITENING_RIDGE": 0.5}, NUMBERS),
    Variant("No cluster kernels", {"index.candidates.PLAIN_GAP": NEVER}, (*NUMBERS, "shapes")),
    Variant(
        "Clusters that part a class too", {"index.candidates.MIN_TOGETHER": 0}, (*NUMBERS, "shapes")
    ),
    Variant("No weight for trees", NO_TREES, MIXED),
    Variant("Trees on half the labels", {"members.forest.N_FOLDS": 2}, MIXED),
    Variant("No weighted columns", without_member("weighted"), MIXED),
    Variant("No additive columns", without_member("additive"), MIXED),
    Variant("No principal axes as columns", {"members.standard.MAX_NUMBERS": 0}, TABLES),
    Variant("No trees and no column kernels", NO_TREES | without_member("columns"), MIXED),
    Variant("Column members at even odds", {"members.standard.ONE_UNIT_ODDS": 1}, NUMBERS),
    Variant("No learned metric", {"metric_learning.learn_metric": without_metric}, NUMBERS + TEXTS),
    Variant(
        "Metric without gradients", {"metric_learning._steep_directions": no_directions}, NUMBERS
    ),
    Variant("Metric of all columns", {"metric_learning.MAX_IMPORTANT_COLUMNS": 10**6}, MIXED),
    Variant("Walks of one step", {"propagation.N_STEPS": 1}, NUMBERS + TEXTS),
    Variant("Spreading in one round", {"propagation.N_ROUNDS": 1}, NUMBERS + TEXTS),
    Variant("Half the sharpness", {"propagation.SHARPNESS": 3}, NUMBERS + TEXTS),
    Variant("No picking by class", {"calibration.selection.MAX_PICKED_CLASSES": 0}, TABLES + TEXTS),
    Variant(
        "Picking without the test of overlap",
        {"calibration.selection.FALSE_ALARM": -1},
        TABLES + TEXTS,
    ),
    Variant("No prior of equal shares", {"calibration.priors.CONCENTRATIONS": (0.5, 4)}),
    Variant("Predictions not held to the shares", {"calibration.priors.MODEL_VARIANCE": ALWAYS}),
    Variant("Held to them however unsure", {"calibration.priors.MODEL_VARIANCE": NEVER}),
    Variant(
        "The prior's temperature alone", {"calibration.selection.SLOPE_SPREAD": 0.01}, MIXED + TEXTS
    ),
    Variant(
        "Twice the prior's temperature",
        {"calibration.calibrator.INVERSE_TEMPERATURE": 1.65},
        MIXED + TEXTS,
    ),
    Variant("No caution after easy labels", {"calibration.calibrator._lead": lambda _: 1}, TEXTS),
    Variant("No null probability", {"calibration.calibrator.NO_SIGNAL": ALWAYS}, (*MIXED, "noise")),
    Variant(
        "No damping by novelty",
        {"fitting.LogitCalibrator": partial(LogitCalibrator, novelty_damping=0)},
        (*MIXED, "unseen class"),
    ),
]
MANY_LABELS = [
    Variant("No n-grams", without_member("n-grams"), TEXTS),
    Variant("No Gaussian kernel on a text", without_member("rbf on all"), TEXTS),
    Variant("No more landmarks for texts", {"members.kernel.N_LANDMARKS": 0}, TEXTS),
    Variant("The graph keeps its part on texts", {"fitting.WIDE_LABELS": NEVER}, TEXTS),
    Variant("The stack keeps its part past 800 labels", {"fitting.MIN_EXACTNESS": 1}),
]
ESTIMATING = [
    Variant("No test of overlap", {"calibration.selection.FALSE_ALARM": -1}),
    Variant("No test for easy labels", {"calibration.selection.EASIER": NEVER}),
    Variant("Hard labels as any others", {"evaluation.selection_bias.HARDER": NEVER}),
    Variant("No stretch for chosen labels", {"evaluation.selection_bias.STRETCH": 1}),
    Variant("No unseen errors", {"evaluation.prediction_powered.UNSEEN_ERRORS": 0}),
    Variant("No gap between refits and model", {"evaluation.prediction_powered.REFIT_SPREAD": 0}),
]
SUGGESTING = [
    Variant("Borders alone", {"active.suggestions.BASE_INTEREST": ALWAYS}),
    Variant("Variance alone", {"active.suggestions.BASE_INTEREST": 100}),
    Variant("Ten times the noise", {"active.suggestions.NOISE": 1}),
]
RANKING = [
    Variant("No trees with the best splits", {"active.ranking._best_trees": silent}),
    Variant("No trees with random splits", {"active.ranking._random_trees": silent}),
    Variant("No kernel ridge", {"active.ranking._kernel_ridge": silent}),
    Variant("No naive Bayes", {"active.ranking._naive_bayes": silent}),
    Variant("As many unlabeled rows as members", {"active.ranking.MIN_BACKGROUND": 1}),
]
CLUSTERING = [
    Variant("One blend", {"clustering.spectral.BLENDS": (0.5,)}),
    Variant(
        "No coordinates",
        {"clustering.spectral.BLENDS": (0,), "clustering.spectral.UNIT_VECTOR_BLEND": 0},
    ),
    Variant(
        "Unit vectors as any rows",
        {"clustering.spectral._has_unit_vectors": lambda _: False},
        TEXTS,
    ),
    Variant("Few rows as many", {"clustering.spectral.FEW_ROWS": 1}),
    Variant("No reward for entropy", {"clustering.spectral.ENTROPY_WEIGHT": 0}),
    Variant("No reward for the silhouette", {"clustering.spectral.SILHOUETTE_WEIGHT": 0}),
    Variant("No reward for gaps", {"clustering.spectral.GAP_WEIGHT": 0}),
    Variant("No cost of a cluster", {"clustering.spectral.CLUSTER_COST": 0}),
]
VARIANTS = {
    "classifying": CLASSIFYING,
    "many_labels": MANY_LABELS,
    "estimating": ESTIMATING,
    "suggesting": SUGGESTING,
    "ranking": RANKING,
    "clustering": CLUSTERING,
}
