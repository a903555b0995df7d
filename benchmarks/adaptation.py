"""KernelCCA and RSPKCCA beside their peers."""

import warnings
from functools import partial

import numpy as np
from common import generate, isolated, keep_labels, load, print_table, run, timed
from domains import (
    OFFICE_PAIRS,
    VIEWS,
    Task,
    multiple_features,
    office_caltech,
    pooled_svc,
    relayed_svc,
    source_svc,
    target_svc,
)
from sklearn.preprocessing import StandardScaler

from semikernel import MSSKSC, RSPKCCA, KernelCCA
from semikernel.kernels import RBF

SEEDS = range(3)


def ours(task, **parameters):
    return task.accuracy(task.fit(RSPKCCA(**parameters)))


def views(options):
    """Multiple Features: each source view (rows) to each target view (columns)."""
    scores = np.zeros((6, 6, 3))
    for i, j in np.ndindex(6, 6):
        for seed in SEEDS:
            task = multiple_features(options.data, VIEWS[i], VIEWS[j], seed)
            peers = (task.accuracy(peer(task)) for peer in (target_svc, relayed_svc))
            scores[i, j] += np.array([ours(task), *peers]) / len(SEEDS)
    print_table(["source", *VIEWS], ([view, *scores[i, :, 0]] for i, view in enumerate(VIEWS)))
    print()
    means = scores[~np.eye(6, dtype=bool)].mean(axis=0)
    names = ["RSPKCCA", "SVC on the target", "SVC on relayed labels"]
    print_table(["method", "mean of 30 pairs"], zip(names, means, strict=True))


def paper(options):
    """Multiple Features with the paper's system, and with its final classifier."""
    system = {"ridge": 0.1, "pair_weight": 0.5, "graph_weight": 0.5, "label_weight": 0}
    settings = {
        "the paper's system": {**system, "fit_intercept": False},
        "MSS-KSC as the final classifier": {"classifier": MSSKSC()},
    }
    tasks = [multiple_features(options.data, a, b) for a in VIEWS for b in VIEWS if a != b]
    rows = ([name, np.mean([ours(t, **p) for t in tasks])] for name, p in settings.items())
    print_table(["setting", "mean of 30 pairs"], rows)


def skada_sources(task):
    """The source rows after each of skada's adapters, none of which sees a label."""
    import skada

    adapters = {
        "CORAL": skada.CORALAdapter(),
        "subspace alignment": skada.SubspaceAlignmentAdapter(n_components=50),
        "entropic OT": skada.EntropicOTMappingAdapter(reg_e=0.01, norm="max"),
        "exact OT": skada.OTMappingAdapter(),
        "linear OT": skada.LinearOTMappingAdapter(reg=0.5),
    }
    X, n = np.vstack([task.X_source, task.X]), len(task.X_source)
    domains = np.where(np.arange(len(X)) < n, 1, -2)
    for name, adapter in adapters.items():
        with warnings.catch_warnings(action="ignore"):
            yield name, np.split(adapter.fit_transform(X, sample_domain=domains), [n])


def office(options):
    """Office-Caltech. A peer is shown with the better of a linear and an RBF kernel."""
    scores = {}
    for pair in OFFICE_PAIRS:
        adapted = dict(skada_sources(office_caltech(options.data, *pair)))
        for seed in SEEDS:
            task = office_caltech(options.data, *pair, seed)
            trials = {
                f"SVC, {f.__name__[:-4]}": (f, task) for f in (source_svc, target_svc, pooled_svc)
            }
            for name, (X_source, X) in adapted.items():
                moved = task._replace(X_source=X_source, X=X, X_test=X[task.y < 0])
                trials[f"skada {name}"] = (pooled_svc, moved)
            scores.setdefault("RSPKCCA", []).append([ours(task)])
            for name, (peer, t) in trials.items():
                both = [t.accuracy(peer(t, kernel=kernel)) for kernel in ("linear", "rbf")]
                scores.setdefault(name, []).append(both)
    rows = ([name, np.mean(values, axis=0).max()] for name, values in scores.items())
    print_table(["method", "mean of 12 pairs"], rows)


def unlabeled_tasks(folder):
    """Equal columns, a wholly labeled source, and neither pairs nor target labels."""

    def task(X_source, y_source, X, y):
        return Task(X, np.full(len(y), -1), X_source, y_source, None, X, y)

    def office_task(source, target):
        rows = office_caltech(folder, source, target)
        labels = [load(folder, f"office_caltech_surf:{name}")[1] for name in (source, target)]
        return task(rows.X_source, labels[0], rows.X, labels[1])

    def split_task(name, skew):
        X, y = load(folder, name)
        random = np.random.default_rng(0)
        source, rest = np.split(random.permutation(len(y)), [800])
        odds = np.exp(skew * random.normal(size=y.max() + 1))[y[rest]]
        target = random.choice(rest, 800, replace=False, p=odds / odds.sum())
        return task(X[source], y[source], X[target], y[target])

    X, y = load(folder, "gas_drift")
    batch = np.load(folder / "gas_drift.npz")["batch"]
    later = [batch == number for number in np.unique(batch)[1:]]
    sets = ["letter", "usps", "shuttle", "covertype", "sensorless", "ijcnn1"]
    return {
        "Office-Caltech, 12 pairs": [office_task(*pair) for pair in OFFICE_PAIRS],
        "gas_drift, batch 1 to 7 others": [
            task(X[batch == 1], y[batch == 1], X[b], y[b]) for b in later
        ],
        "six sets, no shift": [split_task(name, 0) for name in sets],
        "six sets, other class shares": [split_task(name, 1.2) for name in sets],
    }


def unlabeled(options):
    rows = (
        [name, *np.mean([[ours(task), task.accuracy(source_svc(task))] for task in tasks], axis=0)]
        for name, tasks in unlabeled_tasks(options.data).items()
    )
    print_table(["tasks", "RSPKCCA", "SVC on the source"], rows)


def cca(options):
    """Ten components on 1,600 rows of two standardized views; correlation on 400 others."""
    from cca_zoo.nonparametric import KCCA

    train, test = np.split(np.random.default_rng(0).permutation(2000), [1600])
    sides = [load(options.data, f"mfeat:{view}")[0].astype(float) for view in ("fac", "fou")]
    sides = [StandardScaler().fit(X[train]).transform(X) for X in sides]
    seen, held = [X[train] for X in sides], [X[test] for X in sides]

    def correlation(first, second):
        return np.corrcoef(first.T, second.T).diagonal(10).mean()

    def our_row(name, model):
        seconds, _ = timed(partial(model.fit, *seen))
        return name, seconds, correlation(*model.transform(*held))

    def rows():
        yield our_row("KernelCCA, defaults", KernelCCA(10))
        for shrinkage in (0.1, 1e-5):
            peer = KCCA(10, kernel="rbf", shrinkage=shrinkage)
            seconds, _ = timed(partial(peer.fit, seen), 1)
            yield f"cca-zoo, shrinkage {shrinkage}", seconds, correlation(*peer.transform(held))
        gamma = (1 - shrinkage) / (shrinkage * (len(train) - 1))
        kernels = {f"kernel{i + 1}": RBF(1 / X.shape[1]) for i, X in enumerate(seen)}
        same = KernelCCA(10, **kernels, gamma1=gamma, gamma2=gamma, approximation="exact")
        yield our_row("KernelCCA, exact, the same settings", same)

    print_table(["method", "seconds", "held-out correlation"], rows())


def fit_large(name, n):
    """Two views of generated rows. For RSPKCCA, half are paired and 1% of the source is labeled."""
    X, y = generate(n + 5000, 40)
    first, second = X[:, :30], np.tanh(X[:, 8:] / 4)
    if name == "KernelCCA":
        seconds, model = timed(lambda: KernelCCA(10).fit(first[:n], second[:n]), 1)
        return seconds, model.score(first[n:], second[n:])
    pairs = np.column_stack([np.arange(n // 2)] * 2)
    source = {"X_source": first[:n], "y_source": keep_labels(y[:n], slice(0, n, 100))}
    seconds, model = timed(lambda: RSPKCCA().fit(second[:n], **source, pairs=pairs), 1)
    return seconds, model.score(second[n:], y[n:])


def large(options):
    def rows():
        for name in ("KernelCCA", "RSPKCCA"):
            for n in (10_000, 100_000):
                (seconds, quality), peak = isolated(fit_large, name, n)
                yield name, n, seconds, round(peak), quality

    print_table(["estimator", "rows", "seconds", "peak MB", "held-out score"], rows())


if __name__ == "__main__":
    run(__doc__, views, paper, office, unlabeled, cca, large)
