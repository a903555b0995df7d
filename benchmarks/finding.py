"""Finding a rare class: the ranking against peers, and the expectations against the truth."""

from collections import defaultdict

import numpy as np
import pandas as pd
from common import load, print_table, run
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, pairwise_distances
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from skrub import TableVectorizer

from semikernel import LabelingLoop

N_KNOWN, N_ROUNDS, BATCH = 10, 5, 40
#: Tables with a class under 12%, and their rarest class.
TABLES = {
    "development": ["bank_marketing", "diamonds_cut", "machine_failure", "midwest_survey"],
    "confirmation": ["chile_vote", "hotel_segment", "lending_club"],
}
#: Sets of which one class, by its place among the sorted classes, is thinned out.
THINNED = {
    "development": {"tables/student_dropout": 0, "texts/trec_questions": 2, "satimage": 3}
    | {"spambase": 1, "letter": 7, "magic": 1},
    "confirmation": {"tables/mushroom": 1, "texts/ag_news": 0, "pendigits": 1, "covertype": 2}
    | {"optdigits": 8, "segment": 2, "sensorless": 1},
}


def rare_sets(options):
    """The name, rows and rare class's mask of each set."""
    for role in options.sets:
        for name in TABLES[role]:
            yield name, *rare_set(options.data, name)
        for name in THINNED[role]:
            yield f"{name.split('/')[-1]}, thinned", *rare_set(options.data, name)


def rare_set(folder, name):
    if (place := (THINNED["development"] | THINNED["confirmation"]).get(name)) is None:
        X, y = read(folder, f"tables/{name}")
        return X, y == pd.Series(y).value_counts().index[-1]
    X, y = read(folder, name)
    is_member, random = y == np.unique(y)[place], np.random.default_rng(0)
    others = random.permutation(np.flatnonzero(~is_member))[:4000]
    members = random.permutation(np.flatnonzero(is_member))[: len(others) // 25]
    rows = random.permutation(np.concatenate([others, members]))
    return X.iloc[rows].reset_index(drop=True) if "/" in name else X[rows], is_member[rows]


def read(folder, name):
    if "/" not in name:
        return load(folder, name)
    table = pd.read_csv(folder / f"{name}.csv.gz")
    return table.drop(columns="target"), table["target"].to_numpy()


def peer_features(X):
    if isinstance(X, pd.DataFrame):
        X = TableVectorizer().fit_transform(X)
        X = X.fillna(X.median())
    return StandardScaler().fit_transform(X).astype(np.float32)


def bagged_trees(X, members, random, n_trees=200):
    """Mordelet and Vert's bagging: members against as many unlabeled rows, scored out of bag."""
    unlabeled = np.setdiff1d(np.arange(len(X)), members)
    votes, counts = np.zeros(len(X)), np.zeros(len(X))
    y = np.repeat([1, 0], len(members))
    for seed in range(n_trees):
        drawn = random.choice(unlabeled, len(members))
        tree = DecisionTreeClassifier(random_state=seed).fit(X[[*members, *drawn]], y)
        is_out = ~np.isin(np.arange(len(X)), drawn)
        votes += is_out * tree.predict_proba(X, check_input=False)[:, 1]
        counts += is_out
    return votes / counts


def restart(loop, rows, truth):
    """Give the loop just these labels. Its rows stay encoded."""
    loop.add_labels(loop.labels.order, None, "given")
    label(loop, rows, truth, "given")


def label(loop, rows, truth, origin=None):
    loop.add_labels(rows, np.where(truth[rows], "rare", "other"), origin)


def known_members(truth, seed):
    return np.random.default_rng(seed).choice(np.flatnonzero(truth), N_KNOWN, replace=False)


def members(options):
    """Average precision on the other rows, from ten known members alone."""

    def lines():
        for name, X, truth in rare_sets(options):
            loop, features, scores = LabelingLoop(X), peer_features(X), []
            for seed in range(options.seeds):
                restart(loop, known := known_members(truth, seed), truth)
                rows = loop.find("rare").rows
                nearest = -pairwise_distances(features, features[known]).min(axis=1)
                bagged = bagged_trees(features, known, np.random.default_rng(seed))
                rankings = -np.arange(len(rows)), nearest[rows], bagged[rows]
                scores.append([average_precision_score(truth[rows], r) for r in rankings])
            yield name, f"{truth.mean():.1%}", *np.mean(scores, axis=0)

    print_table(["Set", "Share", "semikernel", "Nearest member", "Bagged trees"], lines())


def rounds(options):
    """Members among 200 rows labeled in rounds, after ten known members and 20 other rows."""

    def lines():
        for name, X, truth in rare_sets(options):
            loop, features, found = LabelingLoop(X), peer_features(X), []
            for seed in range(options.seeds):
                others = np.random.default_rng(seed).choice(np.flatnonzero(~truth), 20, False)
                restart(loop, asked := np.append(known_members(truth, seed), others), truth)
                for _ in range(N_ROUNDS):
                    label(loop, loop.find("rare")[:BATCH], truth)
                    forest = RandomForestClassifier(200, random_state=seed)
                    odds = forest.fit(features[asked], truth[asked]).predict_proba(features)[:, 1]
                    odds[asked] = -1
                    asked = np.append(asked, np.argsort(-odds, kind="stable")[:BATCH])
                found.append([truth[rows].sum() - N_KNOWN for rows in (loop.labels.order, asked)])
            yield name, truth.sum() - N_KNOWN, *(f"{mean:.1f}" for mean in np.mean(found, axis=0))

    print_table(["Set", "Members", "semikernel", "Forest"], lines())


def expectations(options):
    """How often the 90% intervals hold, and how far off the figures are, by kind of labels."""
    records = defaultdict(list)

    def check(kind, finding, truth):
        hits = truth[finding.rows].cumsum()
        records[kind, "left"].append((*finding.left, hits[-1]))
        for depth in (20, 100, 500):
            at = finding.at(depth)
            records[kind, "precision"].append((*at.precision, hits[depth - 1] / depth))
            if hits[-1]:
                records[kind, "recall"].append((*at.recall, hits[depth - 1] / hits[-1]))
        return finding

    for number, (_, X, truth) in enumerate(rare_sets(options)):
        loop = LabelingLoop(X)
        for seed in 100 * number + np.arange(options.seeds):
            restart(loop, known_members(truth, seed), truth)
            check("10 members, share known", loop.find("rare", share=truth.mean()), truth)
            label(loop, check("10 members", loop.find("rare"), truth)[:BATCH], truth)
            label(loop, check("then 40 found rows", loop.find("rare"), truth)[:80], truth)
            label(loop, loop.find("rare")[:80], truth)
            check("then 200 found rows", loop.find("rare"), truth)
            label(loop, loop.suggest(200, audit=True, remember=False), truth, "audit")
            check("then 200 audit rows", loop.find("rare"), truth)
            rows = np.random.default_rng(seed).choice(len(truth), 200, replace=False)
            if truth[rows].any():
                restart(loop, rows, truth)
                check("200 random rows", loop.find("rare"), truth)

    def cells(kind, figure):
        value, low, high, true = np.array(records[kind, figure], float).T
        is_told = ~np.isnan(value)
        holds = (low <= true) & (true <= high)
        if not is_told.any():
            return [f"bound: {holds.mean():.0%}" if figure == "left" else "not given", ""]
        error = np.abs(value - true)[is_told]
        if figure == "left":
            error = np.abs(np.log((value + 1) / (true + 1)))[is_told]
            return [f"{holds[is_told].mean():.0%}", f"×{np.exp(np.median(error)):.2f}"]
        return [f"{holds[is_told].mean():.0%}", f"{np.median(error):.2f}"]

    figures = "precision", "recall", "left"
    print_table(
        ["Labels", *(f"{f.capitalize()}: {what}" for f in figures for what in ("holds", "error"))],
        (
            [kind, *(cell for figure in figures for cell in cells(kind, figure))]
            for kind in dict.fromkeys(kind for kind, _ in records)
        ),
    )


def configure(parser):
    parser.add_argument("--sets", nargs="+", default=list(TABLES), choices=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3)


if __name__ == "__main__":
    run(__doc__, members, rounds, expectations, configure=configure)
