"""Two moons, shifted and rotated: a source-only classifier, and RSPKCCA with no target label."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from sklearn.svm import SVC

from semikernel import RSPKCCA
from semikernel.datasets import make_two_moons

COLORS = ListedColormap(["#0072b2", "#e69f00"])

X_source, y_source = make_two_moons(400)
X, y = make_two_moons(400, random_state=1)
sine, cosine = np.sin(np.radians(30)), np.cos(np.radians(30))
X = X @ [[cosine, sine], [-sine, cosine]] + [1.2, 0.4]

source_only = SVC(C=10).fit(X_source, y_source)
adapted = RSPKCCA().fit(X, X_source=X_source, y_source=y_source)
panels = {
    "Source: all labeled": (source_only, X_source, y_source),
    f"Target, before: {source_only.score(X, y):.0%} right": (source_only, X, y),
    f"Target, after: {adapted.score(X, y):.0%} right": (adapted, X, y),
}

grid = np.meshgrid(np.linspace(-1.4, 3.3, 300), np.linspace(-0.9, 2, 200))
figure, axes = plt.subplots(1, 3, figsize=(10, 2.3), layout="constrained")
for ax, (title, (model, rows, classes)) in zip(axes, panels.items(), strict=True):
    regions = model.predict(np.reshape(grid, (2, -1)).T).reshape(grid[0].shape)
    ax.pcolormesh(*grid, regions, cmap=COLORS, alpha=0.15)
    ax.scatter(*rows.T, c=classes, cmap=COLORS, s=6)
    ax.set(title=title, xticks=[], yticks=[], aspect="equal")
figure.savefig(Path(__file__).parents[1] / "docs/gallery/adaptation.png", dpi=90)
