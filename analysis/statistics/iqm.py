"""The interquartile mean (IQM), which a few very good or very bad results cannot move.

Agarwal et al. (2021) recommend it in "Deep Reinforcement Learning at the Edge of the Statistical Precipice".
"""

from typing import Literal

import numpy as np
from scipy import stats

# Every task needs this many lives for an IQM. With fewer, noise in the tasks' means biases it.
MIN_LIVES_FOR_IQM = 5


def interquartile_mean(progress: np.ndarray, trim: Literal["exact", "whole_values"] = "exact") -> float:
    """Return the mean of the middle half of all the numbers in `progress`, in percent.

    Args:
        progress: Numbers from 0 to 1, in any shape.
        trim: How a quarter is cut from each end when the count is not a multiple of four. "exact" cuts exactly a
            quarter, so a value on the edge counts in part; the leaderboard uses it. "whole_values" rounds the quarter
            down, as the paper's library rliable does; the comparison of training seeds uses it.

    Example:
        Of 0, 0.1, 0.2, 0.6 and 1, "whole_values" gives the mean of the middle three, which is 30. "exact" counts
        only three quarters of 0.1 and of 0.6, and gives 29.
    """
    if trim == "whole_values":
        return float(100 * stats.trim_mean(progress, 0.25, axis=None))

    # The value of rank i covers the stretch from i to i + 1. Its weight is the part of that in the middle half.
    count = progress.size
    ranks = np.arange(count)
    starts = np.maximum(ranks, 0.25 * count)
    ends = np.minimum(ranks + 1, 0.75 * count)
    weights = (ends - starts).clip(0)
    return float(100 * np.average(np.sort(progress, axis=None), weights=weights))
