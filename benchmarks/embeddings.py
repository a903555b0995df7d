"""Few labels on pretrained embeddings, the speed of embedding, and the gain from its cache."""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import draw_labeled, keep_labels, print_table, run, timed
from sklearn.linear_model import LogisticRegression
from suite import PEERS, SEEDS, error, run_peer

import semikernel as sk
from semikernel.embedding import ImageEmbedder, TextEmbedder


def accuracy(options):
    """Error on the unlabeled rows. Logistic regression is tuned on those very rows."""

    def row(name, X, y, draw):
        ours, calibration, logistic, poisson = [], [], [], []
        for seed in SEEDS:
            partial = keep_labels(y, labeled := draw(y, seed))
            model = sk.SemiKernelClassifier().fit(pd.DataFrame({"vector": list(X)}), partial)
            ours.append(error(model.transduction_, y, partial))
            unlabeled = partial == -1
            calibration.append(
                calibration_error(model.label_distributions_[unlabeled], y[unlabeled])
            )
            peers = [peer.fit(X[labeled], y[labeled]) for peer in logistic_regressions()]
            logistic.append([error(peer.predict(X), y, partial) for peer in peers])
            poisson.append(error(run_peer(PEERS["Poisson learning"], X, partial), y, partial))
        errors = np.mean(ours), np.mean(logistic, axis=0).min(), np.mean(poisson)
        ratio = errors[0] / min(errors[1:])
        return name, *(f"{percent:.2f}%" for percent in errors), ratio, np.mean(calibration)

    with images(options) as (_, paths):
        pictures = ImageEmbedder(options.image_model).fit_transform(paths)
    messages = texts(options)
    cases = [
        ("CIFAR-10, 5 a class", pictures, codes(path.parent.name for path in paths), five_a_class),
        (
            "SMS spam, 100 labels",
            TextEmbedder(options.text_model).fit_transform(messages["text"]),
            codes(messages["label"]),
            lambda y, seed: np.random.default_rng(seed).choice(len(y), 100, replace=False),
        ),
    ]
    header = ["set", "ours", "logistic regression", "Poisson", "ratio", "calibration error"]
    print_table(header, (row(*case) for case in cases))


def throughput(options):
    """Cells a second with the network loaded: from files or strings to cached vectors."""

    def row(name, embedder, cells):
        with empty_cache():
            embedder.fit(cells[:64])
            new, _ = timed(lambda: embedder.transform(cells[64:]), repeats=1)
            cached, _ = timed(lambda: embedder.transform(cells[64:]), repeats=1)
        return name, len(cells) - 64, *(round((len(cells) - 64) / s) for s in (new, cached))

    with images(options) as (_, paths):
        cases = [
            ("images", ImageEmbedder(options.image_model), paths),
            ("texts", TextEmbedder(options.text_model), texts(options)["text"].tolist()),
        ]
        print_table(["cells", "count", "new, a second", "cached"], (row(*case) for case in cases))


def rerun(options):
    """The whole command twice, on a folder with 5 labels a class."""
    with images(options) as (root, paths), empty_cache():
        labeled = set(five_a_class(codes(path.parent.name for path in paths), seed=0))
        for number, path in enumerate(paths):
            folder = root / "photos" / (path.parent.name if number in labeled else "")
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / f"{number}.jpg")
        command = [sys.executable, "-m", "semikernel", "label", root / "photos", "--embed"]
        command += ["--image-model", options.image_model, "-o", root / "out.csv"]
        first, second = (
            timed(lambda: subprocess.run(command, check=True, capture_output=True), repeats=1)[0]
            for _ in range(2)
        )
    row = len(paths), f"{first:.1f}", f"{second:.1f}", second / first
    print_table(["images", "first run, s", "second run, s", "ratio"], [row])


@contextmanager
def images(options):
    """A folder, and in it the first images of each class, the test split's first."""
    with tempfile.TemporaryDirectory() as root:
        with zipfile.ZipFile(options.data / "cifar10_sample.zip") as archive:
            names = pd.Series(sorted(n for n in archive.namelist() if n.endswith(".jpg")))
            names = names.groupby(names.str.split("/").str[1]).head(options.images // 10)
            archive.extractall(root, names)
        yield Path(root), [Path(root, name) for name in names]


def texts(options):
    return pd.read_csv(options.data / "sms_spam.csv.gz", keep_default_na=False)


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, SEMIKERNEL_CACHE=folder):
        yield


def codes(labels):
    return np.unique(list(labels), return_inverse=True)[1]


def five_a_class(y, seed):
    return draw_labeled(y, 5, seed)


def logistic_regressions():
    return [
        LogisticRegression(C=C, class_weight=weight, max_iter=1000)
        for C in (0.1, 1, 10, 100, 1000)
        for weight in (None, "balanced")
    ]


def calibration_error(probabilities, y):
    """The expected gap between confidence and accuracy, over 10 equal bins."""
    confidence = probabilities.max(axis=1)
    gaps = confidence - (probabilities.argmax(axis=1) == y)
    return np.abs(np.bincount((10 * confidence).astype(int).clip(max=9), gaps)).sum() / len(y)


def configure(parser):
    parser.add_argument("--images", type=int, default=2000, help="how many, up to 12000")
    parser.add_argument("--image-model", default=ImageEmbedder().model)
    parser.add_argument("--text-model", default=TextEmbedder().model)


if __name__ == "__main__":
    run(__doc__, accuracy, throughput, rerun, configure=configure)
