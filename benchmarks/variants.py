"""The variants of the ablation: for each task, what is switched off or made neutral."""

from functools import partial
from typing import NamedTuple

import numpy as np

from semikernel.auto import views
from semikernel.auto.calibration import Calibrator
from semikernel.auto.candidates import SPECTRAL
from semikernel.auto.members import standard_members

TABLES, TEXTS, NUMBERS = ("tables",), ("texts",), ("numbers", "book")
NEVER, ALWAYS = 1e9, 1e-9


class Variant(NamedTuple):
    name: str
    #: New values, by their names under `semikernel.auto`.
    changes: dict
    #: The kinds of sets on which it can make a difference; all if none is given.
    kinds: tuple = ()


def same(value, module, *names):
    return {f"{module}.{name}": value for name in names}


def without_view(name):
    def others(*arguments):
        return {k: view for k, view in views.standard_views(*arguments).items() if k != name}

    return {"index.standard_views": others}


def silent(data):
    return lambda rows: np.zeros((len(rows), 5))


def no_directions(rows, probabilities):
    return np.zeros((rows.shape[1], 1))


def without_member(name):
    def others(index):
        return [member for member in standard_members(index) if name not in member.name]

    return {"index.standard_members": others}


def spectral(**changes):
    return {"candidates.SPECTRAL": SPECTRAL | changes}


STANDARD = "members.standard"
CLASSIFYING = [
    Variant("spreadgain", {"fitting.SPREAD_GAIN": 1.3}),
    Variant("kept 1", {"fitting.MAX_KEPT": 1}),
    Variant("Graph keeps its part on texts", {"fitting.WIDE_LABELS": NEVER}, TEXTS),
    Variant("No doubt of a signal", {"calibration.NO_SIGNAL": ALWAYS}),
    Variant(
        "No damping by novelty", {"fitting.Calibrator": partial(Calibrator, novelty_damping=0)}
    ),
    Variant("Evidence untempered", {"vote.TEMPERING": 1}, NUMBERS),
    Variant("No cluster kernels", {"candidates.PLAIN_GAP": NEVER}, (*NUMBERS, "shapes")),
    Variant("Linear kernels at even odds", {"index.LINEAR_ODDS": 1}, NUMBERS + TEXTS),
    Variant("whitened 1", {"index.WHITENED_ODDS": 1}, NUMBERS),
    Variant("No whitened view", without_view(views.WHITENED), NUMBERS),
    Variant("Denoised view at even odds", {"index.MAX_DENOISED_ODDS": 1}, NUMBERS),
    Variant("No cosine view", without_view(views.COSINE), NUMBERS),
    Variant("Extreme rows set the axes", {"views.EXTREME_RATIO": NEVER}, TABLES + NUMBERS[:1]),
    Variant("metric equal", same(1, "metric", "DISCRIMINANT_WEIGHT", "SPHERING_WEIGHT")),
    Variant("Metric without discriminants", {"metric.DISCRIMINANT_WEIGHT": 0}, NUMBERS + TEXTS),
    Variant("Metric without sphering", {"metric.SPHERING_WEIGHT": 0}, NUMBERS + TEXTS),
    Variant(
        "Metric without gradients", {"metric._steep_directions": no_directions}, NUMBERS + TEXTS
    ),
    Variant("Metric without the given one", {"metric.GIVEN_WEIGHT": 0}, NUMBERS + TEXTS),
    Variant("Spreading without memory", {"propagation.MEMORY": 0}, NUMBERS + TEXTS),
    Variant("Spreading in one round", {"propagation.N_ROUNDS": 1}, NUMBERS + TEXTS),
    Variant("members equal", same(1 / 3, STANDARD, "TREES", "WEIGHTED", "ADDITIVE"), TABLES),
    Variant("category odds", {f"{STANDARD}.CATEGORY_ODDS": 3}, TABLES),
    Variant(
        "Column members at even odds",
        same(1, STANDARD, "MIXED_UNITS_ODDS", "CATEGORY_ODDS")
        | {f"{STANDARD}.ONE_UNIT_ODDS": 1.01},
        TABLES + NUMBERS[:1],
    ),
    Variant("text odds", same(1, STANDARD, "NGRAM_ODDS", "DIRECTION_ODDS"), TEXTS),
    Variant("tried 1", {"members.forest.TRIED_COLUMNS": 1}, TABLES),
    Variant("No principal axes as columns", {f"{STANDARD}.MAX_NUMBERS": 0}, TABLES),
    Variant("axis ratio", {f"{STANDARD}.AXIS_RATIO": 1}, TABLES),
    Variant("No prior of equal shares", {"shares.CONCENTRATIONS": (0.5, 4)}, NUMBERS),
    Variant("Predictions not held to the shares", {"shares.MODEL_VARIANCE": ALWAYS}),
    Variant("firm", {"shares.MODEL_VARIANCE": NEVER}),
    Variant("explained", {"mixer.MAX_EXPLAINED": 0.9999}, NUMBERS[:1]),
    Variant("conc", {"mixer.CONCENTRATION": 3}, TABLES + NUMBERS[:1]),
    Variant("logit 1", {"members.kernel.LOGIT_VARIANCE": 1}, TABLES),
    Variant("No weighted columns", without_member("weighted"), TABLES + NUMBERS[:1]),
    Variant("No additive columns", without_member("additive"), TABLES + NUMBERS[:1]),
    Variant("No n-grams", without_member("n-grams"), TEXTS),
    Variant("No Gaussian kernel on a text", without_member("rbf on all"), TEXTS),
    Variant("No denoised view", without_view(views.DENOISED), NUMBERS),
    Variant("No view on the columns' own scale", without_view(views.OWN_SCALE), NUMBERS),
    Variant("No view of equal ranges", without_view(views.EQUAL_RANGES), TABLES + NUMBERS[:1]),
    Variant("Neighbors need not be mutual", spectral(mutual=False), NUMBERS),
    Variant("Spectrum to the power 1", spectral(power=1), NUMBERS),
    Variant("Gaussian of width 1", {"candidates.GAMMA": 1}, NUMBERS),
    Variant("Half the sharpness", {"propagation.SHARPNESS": 3}, NUMBERS + TEXTS),
    Variant("firmness 1", {"shares.Shares.__init__": lambda s, draws, max_firmness=0: vars(s).update(draws=draws, max_firmness=.99)}),
    Variant("slope 3.5", {"calibration.SLOPE": 3.5}),
    Variant("linear 0.3", {"index.LINEAR_ODDS": 0.3}, NUMBERS + TEXTS),
    Variant("gradients only", same(0, "metric", "DISCRIMINANT_WEIGHT", "SPHERING_WEIGHT", "GIVEN_WEIGHT")),
]
SUGGESTING = [
    Variant("Borders alone", {"suggestions.BASE_INTEREST": ALWAYS}),
    Variant("Variance alone", {"suggestions.BASE_INTEREST": 100}),
    Variant("Ten times the noise", {"suggestions.NOISE": 1}),
]
RANKING = [
    Variant("No trees with the best splits", {"ranking._best_trees": silent}),
    Variant("No trees with random splits", {"ranking._random_trees": silent}),
    Variant("No kernel ridge", {"ranking._kernel_ridge": silent}),
    Variant("No naive Bayes", {"ranking._naive_bayes": silent}),
    Variant("As many unlabeled rows as members", {"ranking.MIN_BACKGROUND": 1}),
]
CLUSTERING = [
    Variant("One blend", {"partitions.BLENDS": (0.5,)}),
    Variant("No coordinates", {"partitions.BLENDS": (0,), "partitions.UNIT_VECTOR_BLEND": 0}),
    Variant("Unit vectors as any rows", {"partitions._has_unit_vectors": lambda _: False}, TEXTS),
    Variant("Few rows as many", {"partitions.FEW_ROWS": 1}),
    Variant("No reward for entropy", {"partitions.ENTROPY_WEIGHT": 0}),
    Variant("No reward for gaps", {"partitions.GAP_WEIGHT": 0}),
    Variant("No cost of a cluster", {"partitions.CLUSTER_COST": 0}),
]
VARIANTS = {
    "classifying": CLASSIFYING,
    "suggesting": SUGGESTING,
    "ranking": RANKING,
    "clustering": CLUSTERING,
}
