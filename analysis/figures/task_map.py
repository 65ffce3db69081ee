"""A scatter plot of task vectors in two dimensions."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from analysis.figures.style import add_legend, colour, styled
from nmmo_sim.colours import COLOURS

_MARKERS = "o^s"  # The next marker is used each time that the colours run out.


def principal_plane(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each vector's first two principal components [vectors, 2], and the fraction of the variance in each."""
    centred = vectors.astype(np.float32) - vectors.mean(axis=0, dtype=np.float32)
    left_vectors, singular_values, _ = np.linalg.svd(centred, full_matrices=False)
    components = left_vectors * singular_values
    variances = singular_values**2
    fractions = variances / max(variances.sum(), 1e-12)

    # A single vector has only one component, and the second then stays 0.
    count = min(len(singular_values), 2)
    points = np.zeros((len(vectors), 2))
    points[:, :count] = components[:, :count]
    explained = np.zeros(2)
    explained[:count] = fractions[:count]
    return points, explained


@styled
def task_map(vectors: np.ndarray, predicates: Sequence[str], title: str) -> Figure:
    """Draw a point for each task's vector, in a colour for the task's predicate."""
    points, explained = principal_plane(vectors)
    figure = Figure((8, 5))
    axes = figure.subplots()

    names = [name for name, _ in Counter(predicates).most_common()]
    handles = []
    for index, name in enumerate(names):
        x, y = points[np.array(predicates) == name].T
        marker = _MARKERS[index // len(COLOURS) % len(_MARKERS)]
        handles.append(axes.scatter(x, y, s=18, color=colour(index), marker=marker, alpha=0.8, linewidths=0))

    axes.set_title(title)
    axes.set_xlabel(f"first component ({explained[0]:.0%} of the variance)")
    axes.set_ylabel(f"second ({explained[1]:.0%})")
    add_legend(figure, handles, names)
    return figure
