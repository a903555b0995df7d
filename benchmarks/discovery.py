"""Clustering beside k-means and UMAP with HDBSCAN, and finding classes that have no label."""

import statistics
import warnings

import numpy as np
import pandas as pd
from common import draw_labeled, keep_labels, print_table, run, timed
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.preprocessing import StandardScaler
from suite import load_suite_set

import semikernel as sk
from semikernel.auto import NewClasses, RowIndex
from semikernel.embedding import TextEmbedder
from semikernel.encoding import TableModel

SETS = [
    *("wine", "seeds", "segment", "satimage", "pendigits", "optdigits", "letter", "har"),
    *("isolet1", "cnae9", "mfeat:fac", "mfeat:fou", "usps", "coil20", "mnist"),
]
TEXTS = ["banking77", "ag_news", "trec_questions", "german_news", "sst2"]
#: The method was developed on these.
DEVELOPMENT = [*SETS[::2], *TEXTS[:2]]
N_ROWS = 4000


def numbers(options):
    for name in options.sets or SETS:
        X, y = load_suite_set(options.data, name)
        yield name, X[:N_ROWS], y[:N_ROWS]


def read_texts(options, name):
    table = pd.read_csv(options.data / "texts" / f"{name}.csv.gz", keep_default_na=False)
    return table[["text"]], pd.factorize(table["target"], sort=True)[0]


def compare(sets):
    """Each set is a name, its index, the rows that k-means gets, and the classes."""
    scores = []

    def rows():
        for name, index, peer_rows, y in sets:
            k = len(np.unique(y))
            peer = KMeans(k, n_init=10, random_state=0).fit(peer_rows)
            given, chosen = (sk.SemiKernelClustering(count).fit(index) for count in (k, None))
            scores.append([adjusted_rand_score(y, m.labels_) for m in (peer, given, chosen)])
            yield name + "*" * (name in DEVELOPMENT), k, *scores[-1], chosen.n_clusters_
        yield "Mean", "", *np.mean(scores, axis=0).tolist(), ""

    print_table(["Set", "Classes", "k-means", "Given k", "Chosen k", "Clusters chosen"], rows())


def suite(options):
    compare((n, RowIndex(X), StandardScaler().fit_transform(X), y) for n, X, y in numbers(options))


def texts(options):
    def sets():
        for name in TEXTS:
            X, y = read_texts(options, name)
            vectors = TextEmbedder().fit_transform(X["text"])
            yield name, RowIndex(X, {"text": TextEmbedder()}), vectors, y

    compare(sets())


def many(options):
    def sets():
        for k in (40, 120, 300):
            X, y = make_blobs(30 * k, 40, centers=k, cluster_std=5, random_state=1)
            yield "blobs", RowIndex(X), X, y

    compare(sets())


def umap_hdbscan(X):
    """Rows that HDBSCAN calls noise join their nearest cluster, which raises its score."""
    from sklearn.neighbors import KNeighborsClassifier
    from umap import UMAP

    with warnings.catch_warnings(action="ignore"):
        points = UMAP(n_components=5, min_dist=0).fit_transform(StandardScaler().fit_transform(X))
        clusters = HDBSCAN(min_cluster_size=max(len(X) // 100, 10)).fit_predict(points)
    if (is_kept := clusters >= 0).any():
        clusters = KNeighborsClassifier(1).fit(points[is_kept], clusters[is_kept]).predict(points)
    return clusters


def speed(options):
    """Neither side is told the number of clusters. UMAP's compilation is not counted."""
    umap_hdbscan(np.random.default_rng(0).normal(size=(300, 20)))
    results = []

    def rows():
        for name, X, y in numbers(options):
            ours, found = timed(lambda X=X: sk.SemiKernelClustering().fit_predict(X), repeats=1)
            theirs, peer = timed(lambda X=X: umap_hdbscan(X), repeats=1)
            results.append([ours, theirs, *(adjusted_rand_score(y, c) for c in (found, peer))])
            yield name, *results[-1]
        yield "Mean", *np.mean(results, axis=0).tolist()

    print_table(["Set", "Seconds", "UMAP + HDBSCAN", "Rand index", "UMAP + HDBSCAN"], rows())


def withhold(y, n_withheld, per_class, seed):
    """Labels for all but some classes, and which rows are of those."""
    classes = np.random.default_rng(seed).choice(y.max() + 1, n_withheld, replace=False)
    known = np.flatnonzero(~np.isin(y, classes))
    return keep_labels(y, known[draw_labeled(y[known], per_class, seed)]), np.isin(y, classes)


def guided(options):
    """Five labels a class, for half of the classes or for all."""
    results = []

    def rows():
        for name, X, y in numbers(options):
            index, k, row = RowIndex(X), y.max() + 1, []
            for n_withheld in (min(k // 2, k - 2), 0):
                labels = withhold(y, n_withheld, 5, 0)[0]
                ours = sk.SemiKernelClustering(k).fit(index, labels=labels)
                peer = TableModel(sk.MSSKSCClustering(k)).fit(pd.DataFrame(X), labels)
                row += [adjusted_rand_score(y, model.labels_) for model in (ours, peer)]
            results.append(row)
            yield name, *row
        yield "Mean", *np.mean(results, axis=0).tolist()

    print_table(["Set", "Half", "MSSKSCClustering", "All", "MSSKSCClustering"], rows())


def new_classes(options):
    """banking77 with 20 intents withheld, and with none. Seeds 0 and 1 served for development."""
    X, y = read_texts(options, "banking77")

    def measure(index, n_withheld, per_class, seed):
        labels, is_new = withhold(y, n_withheld, per_class, seed)
        model = sk.SemiKernelClassifier().fit(index, labels)
        found, free = NewClasses(model, index, labels), labels == -1
        if not n_withheld:
            return len(found.groups)
        scores = found.scores, model.novelty_, -model.label_distributions_.max(axis=1)
        majors = [np.bincount(y[rows]).argmax() for rows in found.groups]
        hits = [major for major in majors if is_new[y == major].any()]
        areas = [roc_auc_score(is_new[free], score[free]) for score in scores]
        return *areas, len(majors), len(hits), len(set(hits))

    def rows():
        for name, columns in [("embedded", {"text": TextEmbedder()}), ("plain", None)]:
            index = RowIndex(X, columns)
            for per_class in (3, 10):
                means = np.mean([measure(index, 20, per_class, s) for s in (2, 3, 4)], axis=0)
                alarms = statistics.fmean(measure(index, 0, per_class, s) for s in (2, 3))
                yield (
                    name,
                    per_class,
                    *means[:3].tolist(),
                    *(f"{n:.1f}" for n in (*means[3:], alarms)),
                )

    areas = ["AUC", "Of novelty", "Of low confidence"]
    groups = ["Groups", "Of a withheld intent", "Intents found", "Groups with none withheld"]
    print_table(["Texts", "Labels a class", *areas, *groups], rows())


if __name__ == "__main__":
    run(
        __doc__,
        *(suite, texts, many, speed, guided, new_classes),
        configure=lambda parser: parser.add_argument("--sets", nargs="+", help="only these"),
    )
