"""Do the intervals and the guarantee hold, how much is accepted, and what does it all cost?"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import isolated, keep_labels, load, print_table, run
from suite import load_suite_set

ACCEPTING = [
    *("segment", "satimage", "pendigits", "optdigits", "letter", "spambase", "shuttle"),
    *("gas_drift", "isolet1", "mfeat:fac", "usps", "coil20", "mnist"),
]
SCHEMES = ["random", "suggested", "by class", "audited"]
FIGURES = ["accuracy", "balanced", "recall", "precision", "count", "gain"]


def coverage(options):
    """The share of 90% intervals that hold the truth; per-class figures are averaged by run."""
    from trust_runs import DEVELOPMENT, KINDS

    runs = pd.DataFrame(
        {"kind": kind, "labels": scheme, "set": name} | judge(options, name, scheme, seed)
        for kind, names in KINDS.items()
        for name in names
        if options.sets is None or name in options.sets
        for scheme in options.schemes
        for seed in range(options.seeds)
    )
    runs["half"] = np.where(runs["set"].isin(DEVELOPMENT), "development", "other sets")
    parts = [*runs.groupby(["kind", "labels"], sort=False), *runs.groupby(["half"])]
    header = ["runs", "number", "no figure", *FIGURES, "median width", "estimate − truth"]
    print_table(header, (summary(", ".join(key), part) for key, part in parts))
    for _, row in runs.query("set == 'banking77' and labels == 'suggested'").iterrows():
        print(f"\nbanking77, suggested: width {row['width']:.3f}, miss {row['miss']:+.3f}")


def judge(options, name, scheme, seed):
    from trust_runs import labeling_run

    from semikernel.evaluation.accuracy import accuracy_of, population_or_reason
    from semikernel.evaluation.baselines import LARGEST_CLASS, best_of

    done = labeling_run(options, name, scheme, seed)
    held_out, truth, hits = done["held_out"], done["truth"], done["truth"] == done["predicted"]
    population = done["refusal"] or population_or_reason(held_out, seed)
    if isinstance(population, str):
        return {}
    estimate = accuracy_of(held_out, population, 0.9)
    classes, recall = estimate.classes, pd.Series(hits).groupby(truth).mean()
    by_class = {
        "recall": recall,
        "precision": pd.Series(hits).groupby(done["predicted"]).mean(),
        "count": pd.Series(done["y"]).value_counts(),
    }
    found = {}
    for figure, true in by_class.items():
        ends = classes[[f"{figure}_low", f"{figure}_high"]].assign(true=true).dropna().to_numpy().T
        found[figure] = np.mean((ends[0] - 1e-9 <= ends[2]) & (ends[2] <= ends[1] + 1e-9))
        found[f"{figure} width"] = np.median(ends[1] - ends[0]) / (
            len(truth) if figure == "count" else 1
        )
    baseline, task = best_of(population, done["answers"], 0.9), held_out.task
    if baseline.name == LARGEST_CLASS:
        gain = hits.mean() - np.mean(truth == classes["count"].idxmax())
    else:
        asked, theirs = done["answers"][baseline.name][1]
        true = done["y"][task.rows[~task.is_labeled][asked]]
        ours = held_out.unlabeled.predicted[asked]
        gain = np.mean(task.classes[ours] == true) - np.mean(task.classes[theirs] == true)
    return found | {
        "accuracy": float(estimate.low <= hits.mean() <= estimate.high),
        "balanced": float(estimate.balanced.low <= recall.mean() <= estimate.balanced.high),
        "gain": float(baseline.gain.low - 1e-9 <= gain <= baseline.gain.high + 1e-9),
        "gain miss": baseline.gain.value - gain,
        "gain width": baseline.gain.high - baseline.gain.low,
        "width": estimate.high - estimate.low,
        "miss": estimate.accuracy - hits.mean(),
    }


def summary(name, runs):
    n_silent, covered = runs["accuracy"].isna().sum(), runs[FIGURES].mean()
    return name, len(runs), n_silent, *covered, runs["width"].median(), runs["miss"].mean()


def accepting(options):
    """10 labels a class, then uniform audits of the one model that they give."""
    from trust_runs import fitted_run

    def row(name):
        runs = (fitted_run(options, name, seed) for seed in range(options.seeds))
        return name, *np.mean([audits(done, options.audits) for done in runs], axis=0)

    rows = [row(name) for name in ACCEPTING]
    header = ["set", "most possible", "accepted, 200 audit rows", "400", "broken at any look"]
    print_table(header, [*rows, ("mean", *np.mean([row[1:] for row in rows], axis=0))])


def audits(done, n_audits):
    is_wrong = (done["truth"] != done["predicted"])[np.argsort(-done["confidence"], kind="stable")]
    depths = np.arange(1, len(is_wrong) + 1)
    possible = depths[np.cumsum(is_wrong) <= 0.05 * depths].max(initial=0) / len(depths)
    outcomes = [looks(is_wrong, seed, [100, 200, 300, 400, 600]) for seed in range(n_audits)]
    shares, is_broken = np.transpose(outcomes, (2, 0, 1))
    return possible, shares[:, 1].mean(), shares[:, 3].mean(), is_broken.any(axis=1).mean()


def looks(is_wrong, seed, sizes, is_changing=False):
    """For each size of one growing audit: the share accepted, and whether the bound is broken."""
    from trust_runs import Ranker

    from semikernel.evaluation import Auditor

    truth = np.concatenate([[0, 1], ~is_wrong])
    X, drawn = (
        np.arange(len(truth))[:, None],
        np.random.default_rng(seed).permutation(len(is_wrong)),
    )
    audit, order, outcomes = 2 + drawn[: sizes[-1]], [0, 1], []
    for look, (start, size) in enumerate(zip([0, *sizes], sizes, strict=False)):
        order += [2 + drawn[-1 - look]] * is_changing + audit[start:size].tolist()
        auditor = Auditor(Ranker(), X, keep_labels(truth, order), audit=audit[:size], order=order)
        result = auditor.accept(0.05)
        n_wrong = np.sum(result.labels != truth[result.rows])
        outcomes.append((result.share, n_wrong > 0.05 * len(result.rows)))
    return outcomes


def guarantee(options):
    """The worst case: every depth errs a little too often. Every look up to 1,200 rows."""
    is_wrong = np.diff(np.floor(0.0505 * np.arange(6001) + 0.99)) > 0

    def row(name, is_changing):
        sizes = [100, 200, 300, 400, 600, 800, 1200]
        outcomes = [looks(is_wrong, seed, sizes, is_changing) for seed in range(500)]
        return name, 500, np.array(outcomes)[:, :, 1].any(axis=1).mean()

    cases = {"one model": False, "a new ranking at each look": True}
    print_table(["", "audits", "broken at any look"], (row(*case) for case in cases.items()))


def flips(options):
    """15 of 300 random labels moved to a random other class."""
    import semikernel as sk

    def row(name):
        X, y = load_suite_set(options.data, name)
        found = flagged = 0
        for seed in range(options.seeds):
            random = np.random.default_rng(seed)
            labeled = random.choice(len(y), 300, replace=False)
            partial, flipped, n_classes = keep_labels(y, labeled), labeled[:15], y.max() + 1
            partial[flipped] = (y[flipped] + random.integers(1, n_classes, 15)) % n_classes
            suspects = sk.evaluation.suspect_labels(sk.SemiKernelClassifier(), X, partial)["row"]
            found, flagged = found + suspects.isin(flipped).sum(), flagged + len(suspects)
        return name, found / (15 * options.seeds), found / max(flagged, 1)

    print_table(["set", "flips flagged", "precision"], map(row, ["pendigits", "usps"]))


def cost(options):
    """Seconds of the assessment after a fit, and of `compare` on 5,000 rows."""
    cases = [("assess", "optdigits", 100), ("assess", "mnist", 100), ("assess", "letter", 2_000)]
    cases += [("assess", "covertype", 20_000), ("assess", "tables/hotel_segment", 200)]
    cases += [("assess", "texts/trec_questions", 200)]
    cases += [("compare", "pendigits", 200), ("compare", "pendigits", 5_000)]

    def row(case):
        ours = isolated(seconds, options.data, None, options.cpu, *case)[0]
        if options.released is None:
            return *case, ours, "", ""
        theirs = isolated(seconds, options.data, options.released, options.cpu, *case)[0]
        return *case, ours, theirs, ours / theirs

    print_table(["call", "set", "labels", "seconds", "released", "ratio"], map(row, cases))


def seconds(folder, released, is_cpu, call, name, n_labels):
    if released:
        sys.path.insert(0, str(released / "src"))
    import semikernel as sk
    from semikernel.evaluation import assess, compare

    assert hasattr(sk, "LabelingLoop") != bool(released)
    if "/" in name:
        X = pd.read_csv(folder / f"{name}.csv.gz")
        y = pd.factorize(X.pop("target"))[0]
    else:
        X, y = (part[: 5_000 if call == "compare" else None] for part in load(folder, name))
    y = keep_labels(y, np.random.default_rng(0).choice(len(y), n_labels, replace=False))
    clock, loop = time.process_time if is_cpu else time.perf_counter, None
    if call == "assess":
        loop = None if released else sk.LabelingLoop(X, y)
        model = loop.model if loop else sk.SemiKernelClassifier().fit(X, y)
    start = clock()
    compare(X, y) if call == "compare" else loop.assess() if loop else assess(model, X, y)
    return clock() - start


def configure(parser):
    def names(text):
        return text.split(",")

    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--sets", type=names, help="for coverage; all by default")
    parser.add_argument("--schemes", type=names, default=SCHEMES, help="for coverage")
    parser.add_argument("--audits", type=int, default=50, help="for accepting: audits of each fit")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the fits")
    parser.add_argument("--released", type=Path, help="a checkout of the released code")
    parser.add_argument("--cpu", action="store_true", help="count processor time")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(__doc__, coverage, accepting, guarantee, flips, cost, configure=configure)
