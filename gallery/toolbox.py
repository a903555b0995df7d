"""Learners by kernels on the three toy sets, and XOR under the second-order polynomial kernel."""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from PIL import Image
from sklearn.svm import SVC

import semikernel as sk
from semikernel.datasets import hide_labels, make_concentric, make_linked, make_two_moons
from semikernel.kernels import RBF, BaggedCluster, Geodesic, Linear, Polynomial, Spectral

PICTURES = Path(__file__).parents[1] / "docs" / "gallery"
CLASSES = {"cmap": ListedColormap(["#0072b2", "#e69f00"]), "vmin": 0, "vmax": 1}
SETS = {"Two moons": make_two_moons, "Linked rings": make_linked, "Circles": make_concentric}
KERNELS = [RBF(), BaggedCluster(), Geodesic(), Spectral()]
LEARNERS = {
    "Centroid": sk.KernelCentroid,
    "kNN": sk.KernelKNN,
    "LS-SVM": sk.LSSVM,
    "SVC": partial(sk.KernelClassifier, SVC()),
}


def draw_toy_set(figure, name):
    X, y = SETS[name]()
    given = hide_labels(y, per_class=2)
    view = X if X.shape[1] == 2 else X @ [[1, 0], [0.25, 0.45], [0, 0.9]]
    figure.suptitle(name, fontweight="bold")
    axes = figure.subplots(len(LEARNERS), len(KERNELS), subplot_kw={"xticks": [], "yticks": []})
    for column, kernel in zip(axes.T, KERNELS, strict=True):
        column[0].set_title(type(kernel).__name__, fontsize=8)
        frozen = kernel.fit(X).freeze()
        for panel, learner in zip(column, LEARNERS.values(), strict=True):
            predicted = learner(frozen).fit(X, given).predict(X)
            panel.scatter(*view.T, c=predicted, s=3, linewidths=0, **CLASSES)
            panel.scatter(*view[given >= 0].T, c=y[given >= 0], s=35, edgecolors="k", **CLASSES)
            panel.set_xlabel(f"{np.mean(predicted == y):.0%}", labelpad=1)
            panel.set(frame_on=False, aspect="equal")
    for panel, learner_name in zip(axes[:, 0], LEARNERS, strict=True):
        panel.set_ylabel(learner_name)


def draw_xor(figure):
    X, y = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]]), [0, 0, 1, 1]
    grid = np.stack(np.meshgrid(*2 * [np.linspace(-2, 2, 200)]), axis=-1)
    kernels = {"XOR, Linear()": Linear(), "XOR, Polynomial(2)": Polynomial(2)}
    for panel, (title, kernel) in zip(figure.subplots(2), kernels.items(), strict=True):
        predicted = sk.LSSVM(kernel).fit(X, y).predict(grid.reshape(-1, 2)).reshape(200, 200)
        panel.imshow(predicted, extent=(-2, 2, -2, 2), origin="lower", alpha=0.35, **CLASSES)
        panel.scatter(*X.T, c=y, s=50, edgecolors="k", **CLASSES)
        panel.set(title=title, xticks=[], yticks=[])


if __name__ == "__main__":
    plt.rc("font", size=8)
    page = plt.figure(figsize=(9, 9), layout="constrained")
    *toys, last = page.subfigures(2, 2, wspace=0.06, hspace=0.04).flat
    for part, set_name in zip(toys, SETS, strict=True):
        draw_toy_set(part, set_name)
    draw_xor(last)
    page.canvas.draw()
    picture = Image.fromarray(np.asarray(page.canvas.buffer_rgba())).convert("RGB")
    picture.quantize(64).save(PICTURES / "toolbox.png")
