"""Task vectors in two dimensions."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from analysis.figures.style import COLOURS, add_legend, colour, styled


def principal_plane(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each vector's first two principal components, and the share of the variance in each."""
    centred = vectors.astype(np.float32) - vectors.mean(axis=0, dtype=np.float32)
    left, spreads, _ = np.linalg.svd(centred, full_matrices=False)
    points, shares = np.zeros((len(vectors), 2)), np.zeros(2)
    points[:, : len(spreads)] = (left * spreads)[:, :2]
    shares[: len(spreads)] = (spreads**2 / max((spreads**2).sum(), 1e-12))[:2]
    return points, shares


@styled
def task_map(vectors: np.ndarray, predicates: Sequence[str], title: str) -> Figure:
    points, shares = principal_plane(vectors)
    figure = Figure((9, 5.5))
    axes, names = figure.subplots(), [name for name, _ in Counter(predicates).most_common()]
    handles = [
        axes.scatter(
            points[np.array(predicates) == name, 0],
            points[np.array(predicates) == name, 1],
            s=18,
            color=colour(i),
            marker="o^s"[i // len(COLOURS) % 3],
            alpha=0.8,
            linewidths=0,
        )
        for i, name in enumerate(names)
    ]
    axes.set(
        title=title, xlabel=f"first component ({shares[0]:.0%} of the variance)", ylabel=f"second ({shares[1]:.0%})"
    )
    add_legend(figure, handles, names)
    return figure
