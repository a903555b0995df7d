"""Finding wrong labels, beside cleanlab."""

import warnings

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from common import in_processes, keep_labels, parse, print_table
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from ways import SETS, read, some_rows

import semikernel as sk
from semikernel.evaluation.cross_validation import cross_validate
from semikernel.evaluation.label_issues import label_issues

N_LABELS, RATES, MAX_CLASSES = 500, (0.05, 0.23), 20


def labels_with_slips(y, rate, random):
    rows = np.sort(some_rows(y, N_LABELS, random))
    shifts = (random.random(len(rows)) < rate) * random.integers(1, y.max() + 1, len(rows))
    return rows, (y[rows] + shifts) % (y.max() + 1)


def peer_probabilities(data, rows, given):
    """Out of fold, from a forest or logistic regression: whichever fits the labels better."""
    linear = LogisticRegression(C=10) if data.is_text else LogisticRegression(C=0.1)
    models = RandomForestClassifier(random_state=0), make_pipeline(StandardScaler(), linear)
    models = (models[0], linear) if data.is_text else models
    tried = (
        cross_val_predict(m, data.features[rows], given, method="predict_proba") for m in models
    )
    return min(tried, key=lambda probabilities: log_loss(given, probabilities.clip(1e-3)))


def judged(scores, is_listed, is_wrong, is_rare):
    """Ranking all labels; ranking those that name the rarest class; and the list as it is shown."""
    in_rare = is_wrong[is_rare], scores[is_rare]
    return {
        "Average precision": average_precision_score(is_wrong, scores),
        "In the rarest class": average_precision_score(*in_rare) if in_rare[0].any() else np.nan,
        "Of the list alone": average_precision_score(is_wrong, np.where(is_listed, scores, -1e9)),
        "Slips listed": is_listed[is_wrong].mean(),
        "Listed that are slips": is_wrong[is_listed].mean() if is_listed.any() else np.nan,
    }


def compare(data, rate):
    rows, given = labels_with_slips(data.y, rate, np.random.default_rng(len(data.name)))
    labels = keep_labels(data.y, rows)
    labels[rows] = given
    model = sk.SemiKernelClassifier(unlabeled=-1)
    held_out = cross_validate(model, data.index, labels, None, None, 0)
    truth = given != data.y[rows], given == np.bincount(data.y).argmin()
    places = pd.Index(label_issues(held_out, every_label=True)["row"]).get_indexer(rows)
    is_listed = np.isin(rows, label_issues(held_out)["row"])
    yield "semikernel", judged(-places, is_listed, *truth)
    for name, probabilities in {
        "cleanlab": peer_probabilities(data, rows, given),
        "cleanlab on our probabilities": held_out.tested.distributions,
    }.items():
        is_listed = find_label_issues(given, probabilities, n_jobs=1)
        yield name, judged(-get_label_quality_scores(given, probabilities), is_listed, *truth)


def measure(folder, name):
    warnings.simplefilter("ignore")
    if (data := read(folder, name)).y.max() >= MAX_CLASSES:
        return []
    return [
        {"Wrong": f"{rate:.0%}", "Method": method, **figures}
        for rate in RATES
        for method, figures in compare(data, rate)
    ]


def configure(parser):
    parser.add_argument("--half", choices=SETS, default="development")


if __name__ == "__main__":
    options = parse(__doc__, configure=configure)
    calls = [(options.data, name) for names in SETS[options.half].values() for name in names]
    runs = pd.DataFrame([record for found in in_processes(measure, calls) for record in found])
    means = runs.groupby(["Wrong", "Method"], sort=False).mean().reset_index()
    print_table(list(means), means.to_numpy())
