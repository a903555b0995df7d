"""Loss curves, maxout weights, the Fourier map at work, and depth by pieces on magic."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.datasets import load_digits, make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split

from semikernel.neural import CrossDomainClassifier, NeuralKernelClassifier

COLORS = np.array(["#0072b2", "#e69f00", "#009e73"])
DIGITS, LABELS = load_digits(return_X_y=True)


def save(figure, name):
    figure.savefig(Path(__file__).parents[1] / f"docs/gallery/neural_{name}.png", dpi=90)


def losses():
    single = NeuralKernelClassifier(early_stopping=True, weight_decay=1).fit(DIGITS, LABELS)
    top, bottom = np.hsplit(DIGITS, 2)
    few = np.where(np.arange(len(LABELS)) < 100, LABELS, -1)
    pairs = np.column_stack([np.arange(600)] * 2)
    cross = CrossDomainClassifier().fit(bottom, few, X_source=top, y_source=LABELS, pairs=pairs)
    panels = {"Digits": single, "From their top halves to their bottom halves": cross}
    figure, axes = plt.subplots(1, 2, figsize=(9, 2.8), layout="constrained")
    for ax, (title, model) in zip(axes, panels.items(), strict=True):
        for (name, values), color in zip(model.history_.items(), COLORS, strict=False):
            ax.semilogy(range(1, len(values) + 1), values, label=name, color=color)
        ax.set(title=title, xlabel="Epoch", ylabel="Loss")
        ax.legend(frameon=False)
    save(figure, "losses")


def maxout_weights():
    model = NeuralKernelClassifier(depth=1, width=10, pieces=3, weight_decay=3).fit(DIGITS, LABELS)
    weights = np.zeros((30, 64))
    weights[:, model.scaler_.columns_] = model.weights_["blocks.0.affine.weight"]
    limit = np.quantile(np.abs(weights), 0.995)
    figure, axes = plt.subplots(3, 10, figsize=(8, 2.9), layout="constrained")
    for ax, pixels in zip(axes.flat, weights, strict=True):
        ax.imshow(pixels.reshape(8, 8), cmap="RdBu_r", vmin=-limit, vmax=limit)
        ax.set(xticks=[], yticks=[])
    for piece, ax in enumerate(axes[:, 0], start=1):
        ax.set_ylabel(f"Piece {piece}")
    figure.suptitle("Ten maxout units on 8×8 digits (red is positive)")
    save(figure, "weights")


def fourier_map():
    inner, outer = (make_circles(400, noise=0.05, factor=0.5, random_state=s) for s in (0, 1))
    X = np.vstack([inner[0], 1.5 * outer[0][outer[1] == 0]])
    y = np.r_[inner[1], np.full(200, 2)]
    model = NeuralKernelClassifier("hybrid", depth=1, width=2).fit(X, y)
    with torch.no_grad():
        before = model.network_.blocks[0].affine(torch.tensor(model.scaler_.transform(X)))
    view = LinearDiscriminantAnalysis(solver="eigen", shrinkage=1e-3)
    panels = {
        "Before: the affine map's two outputs": before.numpy(),
        "After: a linear view of the 256 features": view.fit_transform(model.transform(X), y),
    }
    figure, axes = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
    for ax, (title, points) in zip(axes, panels.items(), strict=True):
        ax.scatter(*points.T, c=COLORS[y], s=6)
        ax.set(title=title, xticks=[], yticks=[])
    save(figure, "fourier")


def depth_by_pieces(folder):
    with np.load(folder / "magic.npz") as data:
        X, X_test, y, y_test = train_test_split(
            data["X"], data["y"], test_size=0.2, stratify=data["y"], random_state=0
        )
    depths, pieces = [1, 2, 3], [1, 2, 4]
    models = [[NeuralKernelClassifier(depth=d, pieces=p) for p in pieces] for d in depths]
    scores = np.array([[m.fit(X, y).score(X_test, y_test) for m in row] for row in models])
    figure, ax = plt.subplots(figsize=(4, 3.2), layout="constrained")
    ax.imshow(scores, cmap="Blues", vmin=scores.min() - 0.005, vmax=scores.max() + 0.015)
    for (row, column), score in np.ndenumerate(scores):
        ax.text(column, row, f"{score:.3f}", ha="center", va="center")
    ax.set(title="Maxout accuracy on magic", xlabel="Pieces", ylabel="Depth")
    ax.set(xticks=range(3), xticklabels=pieces, yticks=range(3), yticklabels=depths)
    save(figure, "depth")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with magic.npz, for the last picture")
    folder = parser.parse_args().data
    losses()
    maxout_weights()
    fourier_map()
    if folder:
        depth_by_pieces(folder)
