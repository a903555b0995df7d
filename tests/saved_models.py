"""Write the missing files in the current format: small models, each with what it answers.

Existing files are never replaced, because they stand for the files that users have saved.
"""

import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import tiny_models
from sklearn.datasets import load_sample_images, make_blobs

import semikernel as sk
from semikernel import features, kernels, neural
from semikernel.embedding import ImageEmbedder, TextEmbedder
from semikernel.encoding import ScaledTableEncoder, TableEncoder, TableModel
from semikernel.io.models import FORMAT_VERSION

FOLDER = Path(__file__).parent / "io" / f"format_{FORMAT_VERSION}"
#: The files whose classes are today's, apart from renamed fields.
CURRENT = sorted(FOLDER.parent.glob("format_[2-9]/*.skm"))
METHODS = ["predict", "predict_proba", "decision_function", "transform", "novelty", "project"]


def records(n):
    """A table with a wild value, codes, units and words among its numbers and dates."""
    i = np.arange(n)
    return pd.DataFrame(
        {
            "x": np.r_[1e7, np.sin(i[1:])],
            "z": np.cos(3 * i),
            "zip": np.array([10115, 20095, 80331])[i % 3],
            "dose": [f"{k % 30} mg" if k % 9 else "<1" for k in i],
            "end": [f"2024-01-{k % 28 + 1:02}" if k % 7 else "ongoing" for k in i],
            "code": [f"P{k % 400}" for k in i],
        }
    )


#: Literal values, so that no library's random numbers are part of the record.
ROWS = np.array([[3.2, 2.9, 3.1], [7.7, 3.3, 2.8], [3.1, 8.4, 3.0], [4.5, 4.0, 3.5]])
QUERIES = {
    "rows": ROWS,
    "sparse": sp.csr_array(ROWS),
    "positions": np.array([[0], [3]]),
    "images": np.tile(ROWS[:, :2], 8).reshape(-1, 4, 4),
    "table": pd.DataFrame(
        {
            "size": [3.1, None, 8.2],
            "color": ["red", "unseen", "blue"],
            "day": ["2024-01-04", "2024-01-08", None],
            "note": ["a cat", "an ox", "a cow"],
            "vector": ROWS[:3].tolist(),
        }
    ),
    "records": records(7).iloc[3:],
    "durations": pd.DataFrame({"wait": ["1h 30m", None, "0:02:03"]}),
    # An embedder needs its pretrained network, which is not in the file.
    "nothing": None,
}


def answers(model, query):
    """What a user can get from `model`, as plain lists."""
    X = QUERIES[query]
    if X is None:
        return {"widths": [column.width for column in getattr(model, "encoder_", model).encoders_]}
    found = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
    if isinstance(model, kernels.Kernel):
        found["gram"] = model(X)
    return {k: (v.toarray() if sp.issparse(v) else v).tolist() for k, v in found.items()}


def tuned():
    """A model with a tiny tuned encoder, which it names by a path that does not outlive it."""
    texts, pets = tiny_models.pet_texts(60)
    pets[16:] = None
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        embedder = TextEmbedder(tiny_models.save_encoder("tiny"), tune=True)
        model = sk.SemiKernelClassifier(columns={"note": embedder})
        return model.fit(pd.DataFrame({"note": texts}), pets)


def cases():
    """For each file: its name, the kind of query, and a function that fits the model."""
    X, truth = make_blobs(36, centers=[[3, 3, 3], [8, 3, 3], [3, 8, 3]], random_state=0)
    codes = sk.datasets.hide_labels(truth, per_class=4)
    y = np.array(["a", "b", "c", None])[codes]
    table = pd.DataFrame(
        {
            "size": X[:, 0],
            "color": np.array(["red", "green", "blue"])[truth],
            "day": (pd.Timestamp("2024") + pd.to_timedelta(X[:, 1].round(), "D")).astype(str),
            "note": np.array(["a cat", "an ox", "a cow"])[truth],
            "vector": list(X),
        }
    )
    source = {"X_source": X[:, 1:], "y_source": y, "pairs": [(i, i) for i in range(36)]}
    network = {"depth": 1, "width": 4, "rank": 8, "epochs": 30}
    typed = {"note": "text"}
    rbf, linear, knn = kernels.RBF(), kernels.Linear(), sk.KernelKNN()

    def case(name, model, query="rows", data=(X, y), **options):
        return name, query, lambda: model.fit(*data, **options)

    for model in [
        *(linear, rbf, kernels.Polynomial(), kernels.Laplacian(), kernels.ChiSquared()),
        *(kernels.Neighborhood(rank=4), kernels.BaggedCluster(n_clusters=3, n_runs=2)),
        *(kernels.Geodesic(n_components=2, rank=8), kernels.Spectral(rank=3)),
        *(kernels.Weighted(), kernels.Additive(), sk.SemiKernelClustering(3)),
        *(rbf + linear, rbf * linear, 2 * rbf, kernels.RBF().fit(X).freeze()),
        kernels.Transformed(features.Reduced(rank=3), linear),
        *(features.Nystrom(rank=4), features.Reduced(rank=4), features.RandomFourier(rank=4)),
        *(sk.LSSVM(), sk.KernelCentroid(linear), knn, sk.KernelKMeans(n_clusters=3, rank=8)),
        *(sk.KernelClassifier(knn), sk.SelfTraining(knn), sk.Committee([knn, knn])),
        *(sk.KSC(3), sk.MSSKSC(), sk.MSSKSCClustering(3), sk.IncrementalMSSKSC()),
        *(sk.SemiKernelClassifier(), neural.NeuralKernelClassifier(**network)),
    ]:
        yield case(type(model).__name__, model)
    for name in ("nystrom", "reduced", "fourier"):
        yield case(f"MSSKSC-{name}", sk.MSSKSC(approximation=name, rank=8), data=(X, codes))
    yield case("KSC-sign", sk.KSC(3, assignment="sign"))
    yield case("KernelKNN-tags", sk.KernelKNN(kernels.Laplacian()), data=(X, np.eye(3)[truth]))
    yield case("LSSVM-sparse", sk.LSSVM(), "sparse", (sp.csr_array(X), y))
    precomputed = kernels.Precomputed(X[:4] @ X[:4].T)
    yield case("Precomputed", precomputed, "positions", (np.arange(4)[:, None],))
    yield case("KernelCCA", sk.KernelCCA(2, rank=8), data=(X, X[:, 1:] ** 2))
    yield case("RSPKCCA", sk.RSPKCCA(rank=8), **source)
    yield case("CrossDomainClassifier", neural.CrossDomainClassifier(**network), **source)
    convolutional = neural.NeuralKernelClassifier(block="conv", channels=(2,), **network)
    images = np.tile(X[:, :2], 8).reshape(-1, 4, 4)
    yield case("NeuralKernelClassifier-images", convolutional, "images", (images, y))
    yield case("TableEncoder", TableEncoder(typed), "table", (table,))
    yield case("TableModel", TableModel(sk.KernelCentroid(linear), typed), "table", (table, y))
    default = sk.SemiKernelClassifier(columns=typed)
    yield case("SemiKernelClassifier-table", default, "table", (table, y))
    yield case("SemiKernelClassifier-axes", default, "table", (table, y))
    two = np.where(codes < 0, -1, codes > 0)
    given = sk.SemiKernelClassifier(columns=typed, kernels=[rbf, kernels.Weighted()])
    yield case(
        "SemiKernelClassifier-given", given, "table", (pd.concat([table] * 3), np.tile(two, 3))
    )
    many, classes = make_blobs(2000, centers=[[3, 3, 3], [8, 3, 3], [3, 8, 3]], random_state=0)
    large = many, sk.datasets.hide_labels(classes, per_class=4)
    yield case("SemiKernelClassifier-student", sk.SemiKernelClassifier(), data=large)
    yield case("TableEncoder-records", ScaledTableEncoder(), "records", (records(1600),))
    waits = pd.DataFrame({"wait": [f"{k % 5}h {k}m" for k in range(36)]})
    yield case("TableEncoder-durations", TableEncoder(), "durations", (waits,))
    yield "SemiKernelClassifier-tuned", "nothing", tuned
    embedders = TableEncoder({"note": TextEmbedder(), "photo": ImageEmbedder()})
    album = pd.DataFrame({"note": ["a hall", "a dahlia"], "photo": load_sample_images().filenames})
    yield case("TableEncoder-embedders", embedders, "nothing", (album,))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, query, fit in cases():
        if name not in {path.stem for path in CURRENT}:
            model, path = fit(), FOLDER / f"{name}.skm"
            record = {"query": query, "answers": answers(model, query)}
            path.with_suffix(".json").write_text(json.dumps(record) + "\n")
            sk.save(model, path)
            print(f"{path.name}: {path.stat().st_size:,} bytes")
