"""Error, calibration and the coverage of every interval, however the labels were chosen."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import in_processes, parse, print_table
from sklearn.base import clone
from suite import calibration_error, error, score
from ways import ALL_WAYS, SETS, draw, read

import semikernel as sk
from semikernel.evaluation.baselines import supervised_baselines
from semikernel.evaluation.cross_validation import refitter_for

FIGURES = ["accuracy", "balanced", "largest", "recall", "precision", "count", "confusion", "gain"]


def fit(data, labeling):
    model = sk.SemiKernelClassifier(unlabeled=-1)
    return model.fit(data.index, labeling.labels, origins=labeling.origins)


def quality(model, data, labeling):
    """In percent, on the unlabeled rows. A class without a label gets no probability."""
    probabilities = np.zeros((len(data.y), data.y.max() + 1))
    probabilities[:, model.classes_] = model.label_distributions_
    truth = data.y[labeling.labels < 0]
    return {
        "error": error(probabilities.argmax(axis=1), data.y, labeling.labels),
        "calibration": calibration_error(probabilities, data.y, labeling.labels),
        "largest class": 100 - 100 * np.bincount(truth).max() / len(truth),
    }


def coverage(model, data, labeling, estimate, confusions=(), baseline=None):
    """For each figure, the share of its intervals that hold the truth; nothing if none is given.

    No estimate can tell a labeler's slips from the model's, so truth is what that labeler says.
    """
    classes = estimate.classes
    if estimate.accuracy is None:
        return {}
    y = data.y if labeling.beliefs is None else labeling.beliefs
    is_open = labeling.labels < 0
    truth, predicted = y[is_open], model.transduction_[is_open]
    hits = pd.Series(truth == predicted)
    recalls = hits.groupby(truth).mean()

    def holds(low, high, value):
        return np.mean((low - 1e-9 <= value) & (value <= high + 1e-9))

    def by_class(figure, values):
        ends = classes[[f"{figure}_low", f"{figure}_high"]].assign(truth=values)
        return holds(*ends.dropna().to_numpy().T)

    found = {
        "accuracy": holds(estimate.low, estimate.high, hits.mean()),
        "balanced": holds(*estimate.balanced[1:], recalls.reindex(classes.index).mean()),
        "largest": holds(*estimate.largest_class[1:], np.mean(truth == classes["count"].idxmax())),
        "recall": by_class("recall", recalls),
        "precision": by_class("precision", hits.groupby(predicted).mean()),
        "count": by_class("count", pd.Series(y).value_counts()),
        "width": estimate.high - estimate.low,
        "bias": estimate.accuracy - hits.mean(),
    }
    if len(pairs := confusions):
        names = pairs[["class", "mistaken_for"]].to_numpy()
        counts = [np.sum((truth == true) & (predicted == named)) for true, named in names]
        found["confusion"] = holds(pairs["rows_low"], pairs["rows_high"], np.array(counts))
    if baseline:
        theirs = baseline_answers(baseline.name, model, data, labeling, classes)[is_open]
        found["gain"] = holds(*baseline.gain[1:], hits.mean() - np.mean(theirs == truth))
    return found


def baseline_answers(name, model, data, labeling, classes):
    if (baseline := supervised_baselines(None, 0).get(name)) is None:
        return np.full(len(data.y), classes["count"].idxmax())
    features = refitter_for(model, data.index).features()
    rows = labeling.rows
    return clone(baseline).fit(features[rows], labeling.labels[rows]).predict(features)


def measure(options, kind, name):
    warnings.simplefilter("ignore")
    data, records = read(options.data, name), []
    for way in options.ways:
        for number in range(options.draws):
            if not (drawn := draw(options.data, name, way, number, options.cache)):
                continue
            labeling, forest = drawn
            model = fit(data, labeling)
            record = {"kind": kind, "set": data.name, "way": way, "forest": forest}
            record |= quality(model, data, labeling)
            if not options.no_estimate:
                known = {"origins": labeling.origins}
                assessment = sk.evaluation.assess(model, data.index, labeling.labels, **known)
                figures = assessment.estimate, assessment.confusions, assessment.baseline
                record |= coverage(model, data, labeling, *figures)
            records.append(record)
    return records


def print_errors(runs):
    def line(kind, way, part):
        sets = part.groupby("set").mean(numeric_only=True)
        ratio = score(sets["error"]) / score(sets["forest"])
        behind = [(sets["error"] - sets[peer]).max() for peer in ("forest", "largest class")]
        figures = score(sets["error"]), *behind, sets["calibration"].mean()
        return kind, way, len(sets), f"{ratio:.2f}", *(f"{figure:.1f}" for figure in figures)

    header = ["Data", "Way", "Sets", "Over the forest's", "Error"]
    header += ["Most behind the forest", "Most behind the largest class", "Calibration error"]
    print_table(
        header, (line(*key, part) for key, part in runs.groupby(["kind", "way"], sort=False))
    )


def print_coverage(runs):
    def line(way, part):
        figures = *part[FIGURES].mean(), part["width"].median(), part["bias"].mean()
        cells = ("" if np.isnan(figure) else f"{figure:.2f}" for figure in figures)
        return way, len(part), part["accuracy"].count(), *cells

    header = ["Way", "Runs", "With figures", *map(str.capitalize, FIGURES), "Width", "Bias"]
    print_table(header, (line(way, part) for way, part in runs.groupby("way", sort=False)))


def configure(parser):
    parser.add_argument("--half", nargs="+", choices=SETS, default=["development"])
    parser.add_argument("--kinds", nargs="+", default=[*SETS["development"]])
    parser.add_argument("--ways", nargs="+", choices=ALL_WAYS, default=ALL_WAYS)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--no-estimate", action="store_true", help="only error and calibration")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the drawn labels")
    parser.add_argument("--runs", type=Path, help="write each run's figures to this CSV file")


if __name__ == "__main__":
    options = parse(__doc__, configure=configure)
    sets = [(k, name) for half in options.half for k in options.kinds for name in SETS[half][k]]
    results = in_processes(measure, [(options, *pair) for pair in sets])
    runs = pd.DataFrame([record for records in results for record in records])
    if options.runs:
        runs.to_csv(options.runs, index=False)
    print_errors(runs)
    if not options.no_estimate:
        print()
        print_coverage(runs.reindex(columns=["way", *FIGURES, "width", "bias"]))
