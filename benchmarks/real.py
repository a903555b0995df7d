"""The default classifier on real tables and texts, beside the peers."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import keep_labels, load, print_table, run
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from suite import calibration_error, error, score

import semikernel as sk
from semikernel.auto import RowIndex
from semikernel.datasets import hide_labels

#: Sets that took no part in developing the members, their mix or the class shares.
CONFIRMATION = ["adult", "cod_rna", "electricity", "ijcnn1", "susy", "titanic", "weather"]
MAX_ROWS, N_ROUNDS, BATCH = 8000, 5, 40


def read(path, target="target"):
    frame = pd.read_csv(path)
    return frame.drop(columns=target), np.unique(frame[target], return_inverse=True)[1]


def sets_in(folder):
    return ((path.name.split(".")[0], *read(path)) for path in sorted(folder.glob("*.csv.gz")))


def confirmation_sets(folder):
    for name in CONFIRMATION:
        X, y = read(folder / "adult.csv.gz", "income") if name == "adult" else load(folder, name)
        rows = np.random.default_rng(0).permutation(len(y))[:MAX_ROWS]
        frame = pd.DataFrame(X).iloc[rows].reset_index(drop=True).rename(columns=str)
        yield name, frame, np.unique(y[rows], return_inverse=True)[1]


def draw(y, n, seed):
    """One row of each class, and then random ones up to `n`."""
    random = np.random.default_rng(seed)
    first = [random.choice(np.flatnonzero(y == label)) for label in np.unique(y)]
    rest = random.choice(np.setdiff1d(np.arange(len(y)), first), n - len(first), replace=False)
    return keep_labels(y, np.concatenate([first, rest]))


def budgets(y):
    return max(50, 3 * (y.max() + 1)), max(200, 10 * (y.max() + 1))


def measures(probabilities, y, partial):
    """Error, 1 − AUC and calibration error, in percent."""
    rows = partial == -1
    areas = [roc_auc_score(y[rows] == c, p) for c, p in enumerate(probabilities[rows].T)]
    wrong = error(probabilities.argmax(axis=1), y, partial)
    return wrong, 100 - 100 * np.mean(areas), calibration_error(probabilities, y, partial)


def ours(index, partial):
    return sk.SemiKernelClassifier(unlabeled=-1).fit(index, partial).label_distributions_


def supervised(make, Z, partial):
    with warnings.catch_warnings(action="ignore"):
        return make().fit(Z[partial != -1], partial[partial != -1]).predict_proba(Z)


def forest():
    return RandomForestClassifier(200, random_state=0)


def table_peers():
    from catboost import CatBoostClassifier

    settings = {"depth": 4, "learning_rate": 0.06, "verbose": 0, "allow_writing_files": False}
    return {
        "logistic regression": lambda: make_pipeline(StandardScaler(), LogisticRegression()),
        "random forest": forest,
        "CatBoost": lambda: CatBoostClassifier(200, **settings),
    }


def vectorized(frame):
    from skrub import TableVectorizer

    with warnings.catch_warnings(action="ignore"):
        features = TableVectorizer().fit_transform(frame)
    return features.fillna(features.median()).to_numpy(float)


def pair(values, digits=1):
    return " / ".join(f"{value:.{digits}f}" for value in values)


def compare_on_tables(sets, options):
    peers, names, results = table_peers(), [], []
    for name, frame, y in sets:
        Z = vectorized(frame)
        methods = [partial(ours, RowIndex(frame))]
        methods += [partial(supervised, make, Z) for make in peers.values()]
        draws = [[draw(y, n, seed) for seed in range(options.seeds)] for n in budgets(y)]
        found = [[[measures(method(p), y, p) for p in ps] for ps in draws] for method in methods]
        names.append(name), results.append(np.mean(found, axis=2))
    results = np.array(results)  # sets, methods, budgets, measures
    scores, methods = np.apply_along_axis(score, 0, results), ["semikernel", *peers]
    lines = [
        [method, pair(s[:, 0]), pair(s[:, 1]), results[:, m, :, 2].mean() / 100]
        for m, (method, s) in enumerate(zip(methods, scores, strict=True))
    ]
    ratios = scores[0] / scores[1:].min(axis=0)
    lines.append(["Ratio to the best peer", pair(ratios[:, 0], 2), pair(ratios[:, 1], 2), ""])
    print_table(["Method", "Error", "1 − AUC", "Calibration error"], lines)
    best = results[:, 1:].min(axis=1)
    lines = (
        [name, pair(r[0, :, 0]), pair(b[:, 0]), pair(r[0, :, 1]), pair(b[:, 1])]
        for name, r, b in zip(names, results, best, strict=True)
    )
    print()
    print_table(["Table", "Error", "Best peer", "1 − AUC", "Best peer"], lines)
    print(f"Most points behind: {(results[:, 0, :, 0] - best[:, :, 0]).max():.1f}")


def tables(options):
    compare_on_tables(sets_in(options.data / "tables"), options)


def confirmation(options):
    compare_on_tables(confirmation_sets(options.data), options)


def more_tables(options):
    compare_on_tables(sets_in(options.data / "more_tables"), options)


def print_scores(header, lines):
    """Print each set's figures, which come in pairs or alone, and their geometric means."""
    names, figures = zip(*lines, strict=True)
    means = np.apply_along_axis(score, 0, figures)
    rows = zip([*names, "**Geometric mean**"], [*figures, means], strict=True)
    print_table(["Set", *header], ([name, *map(pair, map(np.ravel, row))] for name, row in rows))
    return np.array(figures), means


def texts(options):
    from semikernel.embedding import TextEmbedder

    def errors(frame, y):
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        column = frame.iloc[:, 0]
        plain = make_union(words, characters).fit_transform(column)
        embedded = sp.hstack([plain, TextEmbedder().fit_transform(column)], format="csr")
        draws = [[draw(y, n, seed) for seed in range(min(options.seeds, 3))] for n in budgets(y)]
        for Z, columns in (plain, None), (embedded, {column.name: TextEmbedder()}):
            index = RowIndex(frame, columns)
            yield [np.mean([error(ours(index, p).argmax(1), y, p) for p in ps]) for ps in draws]
            yield [np.mean([error(linear_svc(Z, p), y, p) for p in ps]) for ps in draws]

    def linear_svc(Z, partial):
        labeled = partial != -1
        return LinearSVC(class_weight="balanced").fit(Z[labeled], partial[labeled]).predict(Z)

    lines = ((name, [*errors(frame, y)]) for name, frame, y in sets_in(options.data / "texts"))
    figures, means = print_scores(["Plain", "Peer", "Embedded", "Peer"], lines)
    print("Ratios:", *(pair(ratios, 2) for ratios in means[::2] / means[1::2]), sep="  ")
    print(f"Most points behind: {(figures[:, ::2] - figures[:, 1::2]).max():.1f}")


def loop(options):
    """Five rounds of 40 rows, beside a forest that asks for its smallest margins."""

    def suggested(frame, y, seed):
        labeling = sk.LabelingLoop(frame, random_state=seed)
        for _ in range(N_ROUNDS):
            labeling.add_labels(rows := labeling.suggest(BATCH), y[rows])
        return error(labeling.model.transduction_, y, keep_labels(y, labeling.labels.order))

    def margin_sampling(Z, y, seed):
        labeled = np.random.default_rng(seed).choice(len(y), BATCH, replace=False)
        for _ in range(N_ROUNDS - 1):
            ranked = np.sort(supervised(forest, Z, keep_labels(y, labeled)), axis=1)
            margins = ranked[:, -1] - ranked[:, -2:].min(axis=1)
            margins[labeled] = np.inf
            labeled = np.append(labeled, margins.argsort(kind="stable")[:BATCH])
        return error(forest().fit(Z[labeled], y[labeled]).predict(Z), y, keep_labels(y, labeled))

    def errors(frame, y):
        sides = partial(suggested, frame, y), partial(margin_sampling, vectorized(frame), y)
        return [np.mean([side(seed) for seed in range(2)]) for side in sides]

    lines = ((name, errors(frame, y)) for name, frame, y in sets_in(options.data / "tables"))
    _, means = print_scores(["semikernel", "Forest with margin sampling"], lines)
    print(f"Ratio: {means[0] / means[1]:.2f}")


def by_class(options):
    """20 labels in each class, whatever its size."""

    def errors(frame, y):
        draws = [hide_labels(y, per_class=20, random_state=seed) for seed in range(3)]
        sides = partial(ours, RowIndex(frame)), partial(supervised, forest, vectorized(frame))
        return [np.mean([error(side(p).argmax(axis=1), y, p) for p in draws]) for side in sides]

    lines = ((name, errors(frame, y)) for name, frame, y in sets_in(options.data / "tables"))
    print_scores(["semikernel", "Random forest"], lines)


def next_week(options):
    """Fit on one week of room occupancy, with 100 labels, and predict the next."""
    frame, y = read(options.data / "occupancy.csv.gz")
    is_first = (frame.pop("part") == "first week").to_numpy()
    index, runs = RowIndex(frame[is_first]), []
    for seed in range(options.seeds):
        labeled = np.random.default_rng(seed).choice(is_first.sum(), 100, replace=False)
        model = sk.SemiKernelClassifier().fit(index, keep_labels(y[is_first], labeled))
        runs.append(model.predict_proba(frame[~is_first]))
    is_right, is_sure = np.argmax(runs, axis=2) == y[~is_first], np.max(runs, axis=2) >= 0.99
    figures = is_right.mean(), is_right.mean(1).min(), is_sure.mean(), is_right[is_sure].mean()
    print_table(["Accuracy", "Of the worst draw", "Rows 99% sure", "Right among those"], [figures])


def noise(options):
    """Confidence where the labels have nothing to do with the columns."""

    def confidences(n_columns, n_labels):
        for seed in range(options.seeds):
            X, y = np.random.default_rng(seed).normal(size=(2000, n_columns)), np.arange(2000) % 2
            yield ours(X, keep_labels(y, np.arange(n_labels)))[n_labels:].max(axis=1)

    lines = (
        [d, np.mean(np.array([*confidences(d, 2)]) >= 0.9), np.mean([*confidences(d, 300)])]
        for d in (2, 10, 100)
    )
    print_table(["Columns", "Rows 90% sure, from 2 labels", "Mean confidence, from 300"], lines)


if __name__ == "__main__":
    run(
        __doc__,
        *(tables, confirmation, more_tables, texts, loop, by_class, next_week, noise),
        configure=lambda parser: parser.add_argument("--seeds", type=int, default=5),
    )
