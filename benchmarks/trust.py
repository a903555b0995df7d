"""Does the accuracy interval hold the truth, are wrong labels found, and what does it cost?"""

import numpy as np
from common import draw_labeled, keep_labels, load, print_table, run, timed
from suite import SETS, load_suite_set

import semikernel as sk
from semikernel.evaluation import assess, estimate_accuracy, suspect_labels

HEADER = ["labels", "runs", "too few", "covered", "median width", "estimate − truth", "mean miss"]


def interval(options):
    """Random labels, as in the few-label suite."""

    def outcomes(per_class):
        for X, y, seed in runs(options):
            yield judge(X, y, draw_labeled(y, per_class, seed), seed)

    print_table(HEADER, (summary(f"{k} a class, random", outcomes(k)) for k in (10, 3)))


def suggested(options):
    """Ten rounds of Q suggested rows; then 40 random audit rows on top."""
    plain, audited = [], []
    for X, y, seed in runs(options):
        labeled = np.array([], dtype=int)
        for _ in range(10):
            batch = sk.suggest(X, keep_labels(y, labeled), y.max() + 1, random_state=seed)
            labeled = np.union1d(labeled, batch)
        audit = sk.suggest(X, keep_labels(y, labeled), 40, audit=True, random_state=seed)
        plain.append(judge(X, y, labeled, seed))
        audited.append(judge(X, y, np.union1d(labeled, audit), seed, audit))
    print_table(HEADER, [summary("10 a class, suggested", plain), summary("plus audit", audited)])


def flips(options):
    """15 of 300 random labels moved to a random other class."""

    def row(name):
        X, y = load_suite_set(options.data, name)
        found = flagged = 0
        for seed in range(options.seeds):
            random = np.random.default_rng(seed)
            labeled = random.choice(len(y), 300, replace=False)
            partial, flipped, n_classes = keep_labels(y, labeled), labeled[:15], y.max() + 1
            partial[flipped] = (y[flipped] + random.integers(1, n_classes, 15)) % n_classes
            suspects = suspect_labels(sk.SemiKernelClassifier(), X, partial)["row"]
            found, flagged = found + suspects.isin(flipped).sum(), flagged + len(suspects)
        return name, found / (15 * options.seeds), found / max(flagged, 1)

    print_table(["set", "flips flagged", "precision"], map(row, ["pendigits", "usps"]))


def cost(options):
    """The seconds of `assess` beside those of the fit, on whole sets."""

    def row(name, n_labels):
        X, y = load(options.data, name)
        partial = keep_labels(y, np.random.default_rng(0).choice(len(y), n_labels, replace=False))
        fitting, model = timed(lambda: sk.SemiKernelClassifier().fit(X, partial), repeats=1)
        assessing, assessment = timed(lambda: assess(model, X, partial), repeats=1)
        estimate, truth = assessment.estimate, (model.transduction_ == y)[partial == -1].mean()
        span = f"{estimate.low:.3f} to {estimate.high:.3f}"
        return name, len(y), n_labels, f"{fitting:.1f}", f"{assessing:.1f}", span, truth

    cases = [("optdigits", 100), ("mnist", 100), ("letter", 2_000), ("covertype", 20_000)]
    header = ["set", "rows", "labels", "fit, s", "assess, s", "interval", "true accuracy"]
    print_table(header, (row(*case) for case in cases))


def runs(options):
    for name in options.sets:
        X, y = load_suite_set(options.data, name)
        yield from ((X, y, seed) for seed in range(options.seeds))


def judge(X, y, labeled, seed, audit=None):
    """The true accuracy on the unlabeled rows, the estimate, and the ends of its interval."""
    partial = keep_labels(y, labeled)
    model = sk.SemiKernelClassifier().fit(X, partial)
    estimate = estimate_accuracy(model, X, partial, audit=audit, random_state=seed)
    truth = (model.transduction_ == y)[partial == -1].mean()
    return truth, estimate.accuracy, estimate.low, estimate.high


def summary(name, outcomes):
    outcomes = np.array(list(outcomes), dtype=float)
    is_silent = np.isnan(outcomes[:, 1])
    truth, estimate, low, high = outcomes[~is_silent].T
    covered, miss = (low <= truth) & (truth <= high), estimate - truth
    figures = covered.mean(), np.median(high - low), miss.mean(), np.abs(miss).mean()
    return name, len(outcomes), is_silent.sum(), *figures


def configure(parser):
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--sets", type=lambda names: names.split(","), default=SETS)


if __name__ == "__main__":
    run(__doc__, interval, suggested, flips, cost, configure=configure)
