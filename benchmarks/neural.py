"""Neural-kernel networks beside published figures, LS-SVMs, an MLP and a dense head."""

import io
import zipfile
from functools import partial
from itertools import permutations
from pathlib import Path

import domains
import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import generate, isolated, load, print_table, run, timed
from joblib import Parallel, delayed
from PIL import Image
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from semikernel import LSSVM
from semikernel.kernels import RBF
from semikernel.neural import CrossDomainClassifier, NeuralKernelClassifier

#: The accuracy of the best block in Mehrkanoon (2021).
PUBLISHED = {
    "sonar": 0.78,
    "monk2": 1.0,
    "balance": 0.99,
    "cnae9": 0.95,
    "mfeat:pix": 0.98,
    "mfeat:fac": 0.99,
    "magic": 0.88,
    "australian": 0.9,
    "titanic": 0.84,
    "sensorless": 0.99,
    "covertype": 0.95,
    "susy": 0.82,
}
BLOCKS = ["hybrid", "average", "maxout", "conv"]
#: The larger image network, for a GPU.
LARGE = {"channels": (64, 64, 128, 128, 256, 256)}
MAX_DUAL_ROWS, MAX_TUNING_ROWS = 3000, 1200


def split(folder, name, seed):
    X, y = load(folder, name)
    return train_test_split(X.astype("float32"), y, test_size=0.2, stratify=y, random_state=seed)


def mlp(rows, seed=0):
    # On small sets its early stopping ends training after a few dozen steps, and costs it dearly.
    network = MLPClassifier((256, 256), early_stopping=rows >= 10_000, random_state=seed)
    return make_pipeline(StandardScaler(), network)


def fit_lssvm(approximation, X, y, seed):
    """On standardized columns, with the best of five bandwidths on held-out training rows."""

    def fit(gamma, X, y):
        model = LSSVM(RBF(gamma), approximation=approximation, random_state=seed)
        return make_pipeline(StandardScaler(), model).fit(X, y)

    X_fit, X_held, y_fit, y_held = train_test_split(X, y, stratify=y, random_state=seed)
    X_fit, y_fit = X_fit[:MAX_TUNING_ROWS], y_fit[:MAX_TUNING_ROWS]
    gammas = np.array([1, 1 / 3, 3, 1 / 10, 10]) / X.shape[1]
    best = max(gammas, key=lambda g: fit(g, X_fit, y_fit).score(X_held[:3000], y_held[:3000]))
    rows = slice(MAX_DUAL_ROWS if approximation == "exact" else None)
    return fit(best, X[rows], y[rows])


def fit_network(block, device, X, y, seed):
    return NeuralKernelClassifier(block, device=device, random_state=seed).fit(X, y)


def accuracy(fit, folder, name, seed):
    X, X_test, y, y_test = split(folder, name, seed)
    return fit(X, y, seed).score(X_test, y_test)


def accuracy_table(options, fits):
    tasks = (
        delayed(accuracy)(fit, options.data, name, seed)
        for name in options.sets
        for fit in fits.values()
        for seed in range(options.seeds)
    )
    scores = Parallel(options.jobs, return_as="generator")(tasks)
    mean = lambda: np.mean([next(scores) for _ in range(options.seeds)])  # noqa: E731
    rows = ([name, f"{PUBLISHED[name]:.2f}", *(mean() for _ in fits)] for name in options.sets)
    print_table(["Set", "Published", *fits], rows)


def accuracies(options):
    """Mean accuracy over stratified 80/20 splits."""
    fits = {block: partial(fit_network, block, options.device) for block in BLOCKS} | {
        "primal": partial(fit_lssvm, "nystrom"),
        "dual": partial(fit_lssvm, "exact"),
        "MLP": lambda X, y, seed: mlp(len(y), seed).fit(X, y),
    }
    accuracy_table(options, {name: fits[name] for name in options.models or fits})


def time_model(model, X, X_test, y, y_test):
    fit_seconds, _ = timed(lambda: model.fit(X, y), repeats=1)
    predict_seconds, score = timed(lambda: model.score(X_test, y_test))
    one_row_seconds, _ = timed(lambda: model.predict(X_test[:1]), repeats=21)
    return f"{score:.4f}", f"{fit_seconds:.1f}", predict_seconds, f"{1000 * one_row_seconds:.2f}"


def speed_table(options, data):
    peer = mlp(data[0].shape[0]).set_params(standardscaler__with_mean=not sp.issparse(data[0]))
    models = {"maxout": NeuralKernelClassifier(device=options.device), "MLP": peer}

    def rows():
        for name in options.models or models:
            figures, megabytes = isolated(time_model, models[name], *data)
            yield name, *figures, round(megabytes)

    print_table(["Model", "Accuracy", "Fit, s", "Predict, s", "One row, ms", "Peak MB"], rows())


def covertype(options):
    """Time on the first split, each model in a new process."""
    speed_table(options, split(options.data, "covertype", 0))


def generated(options):
    """Time on generated rows with five classes."""
    speed_table(options, train_test_split(*generate(options.rows, 50, 5), random_state=0))


def wide(options):
    """Time on 10,000 generated rows of 2,000 columns, of which a fifth train."""
    X, y = generate(10_000, 2000)
    speed_table(options, train_test_split(X.astype(np.float32), y, train_size=0.2, random_state=0))


def sparse(options):
    """Time on the TF-IDF of the words of news texts, of which a third train."""
    table = pd.read_csv(options.data / "texts" / "ag_news.csv.gz")
    X, y = TfidfVectorizer(dtype=np.float32).fit_transform(table["text"]), table["target"]
    speed_table(options, train_test_split(X, y, train_size=1 / 3, random_state=0))


class DenseHead(NeuralKernelClassifier):
    """The same network and training, with ReLU layers where the kernel blocks were."""

    def _blocks(self, in_features):
        sizes = [in_features] + [self.rank] * (self.depth - 1)
        return nn.Sequential(*(nn.Sequential(nn.Linear(n, self.rank), nn.ReLU()) for n in sizes))


def image_error(model, X, X_test, y, y_test):
    seconds, _ = timed(lambda: model.fit(X, y), repeats=1)
    return 100 * (1 - model.score(X_test, y_test)), seconds


def image_table(options, heads, data, **settings):
    settings |= {"device": options.device, **(LARGE if options.large else {})}
    settings |= {"epochs": options.epochs} if options.epochs else {}

    def model(head, seed):
        kind = DenseHead if head == "dense" else partial(NeuralKernelClassifier, head)
        return kind(random_state=seed, **settings)

    def rows():
        for head in options.models or heads:
            tasks = (delayed(image_error)(model(head, s), *data) for s in range(options.seeds))
            errors, seconds = np.transpose(Parallel(options.jobs)(tasks))
            each = ", ".join(f"{error:.2f}" for error in errors)
            yield head, f"{errors.mean():.2f}", each, f"{np.median(seconds):.0f}"

    print_table(["Head", "Error, %", "By seed", "Fit, s"], rows())


def mnist(options):
    """The official split."""
    X, y = load(options.data, "mnist")
    data = train_test_split(X.reshape(-1, 28, 28), y, train_size=60_000, shuffle=False)
    image_table(options, ["maxout"], data)


def read_class_folders(folder):
    files = [file for group in folder.iterdir() if group.is_dir() for file in group.iterdir()]
    files = sorted((file for file in files if not file.name.startswith(".")), key=str)
    images = [np.asarray(Image.open(io.BytesIO(f.read_bytes())).convert("RGB")) for f in files]
    return np.stack(images), np.array([file.parent.name for file in files])


def images(options):
    """Any folder or zip file of equally large images, as {train,test}/<class>/<image>."""
    path = options.images or options.data / "cifar10_sample.zip"
    root = path if path.is_dir() else zipfile.Path(path)
    (X, y), (X_test, y_test) = (read_class_folders(root / part) for part in ("train", "test"))
    image_table(options, ["maxout", "conv", "dense"], (X, X_test, y, y_test), augment="mirror")


def domain_accuracies(protocol, options, source, target, seed):
    task = protocol(options.data, source, target, seed)
    model = task.fit(CrossDomainClassifier(device=options.device, random_state=seed))
    return task.accuracy(model), task.accuracy(domains.target_svc(task))


def cross_domain(options):
    """Mean accuracy over all ordered pairs of domains."""
    protocols = {
        "Multiple Features": (domains.multiple_features, [*permutations(domains.VIEWS, 2)]),
        "Office-Caltech": (domains.office_caltech, domains.OFFICE_PAIRS),
    }

    def rows():
        for name, (protocol, pairs) in protocols.items():
            task = partial(delayed(domain_accuracies), protocol, options)
            tasks = (task(*pair, seed) for pair in pairs for seed in range(options.seeds))
            scores = np.reshape(Parallel(options.jobs)(tasks), (len(pairs), -1, 2)).mean(axis=1)
            wins = (scores[:, 0] > scores[:, 1]).sum()
            yield name, *scores.mean(axis=0), f"{wins} of {len(pairs)}"

    print_table(["Protocol", "CNKN", "Target-only SVC", "Pairs won"], rows())


def configure(parser):
    words = lambda text: text.split(",")  # noqa: E731
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=1, help="fits to run at a time")
    parser.add_argument("--sets", type=words, default=[*PUBLISHED], help="comma-separated")
    parser.add_argument("--models", type=words, help="only these columns or rows of a table")
    parser.add_argument("--rows", type=int, default=50_000, help="for the part `generated`")
    parser.add_argument("--images", type=Path, help="for the part `images`")
    parser.add_argument("--large", action="store_true", help="six convolutions, not three")
    parser.add_argument("--epochs", type=int, help="for images")


if __name__ == "__main__":
    parts = (accuracies, covertype, generated, wide, sparse, mnist, images, cross_domain)
    run(__doc__, *parts, configure=configure)
