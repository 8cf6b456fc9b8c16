"""Reads pairs of samples as JSON, and writes what scipy makes of each, for the test beside it."""

import json
import sys

import numpy as np
from scipy import special, stats


def rank_sum(first: list[float], second: list[float]) -> list[float]:
    """The statistic and the p-value, by the method that suits the sizes and the ties."""
    tied = len(set(first + second)) < len(first + second)
    largest = max(len(first), len(second))
    if tied and largest < 9:
        method = stats.PermutationMethod(n_resamples=np.inf)
    else:
        method = "asymptotic" if tied or largest >= 50 else "exact"
    return list(stats.mannwhitneyu(first, second, method=method))


def figures(first: list[float], second: list[float]) -> list[float]:
    """Every figure that the test compares, in its order."""
    welch = stats.ttest_ind(first, second, equal_var=False)
    count = len(first) + len(second)
    half = (count - 2) / 2
    cohen = stats.ttest_ind(first, second).statistic * np.sqrt(count / len(first) / len(second))
    return [
        *stats.shapiro(first),
        *stats.ttest_1samp(first, 0).confidence_interval(),
        *[welch.statistic, welch.df, welch.pvalue, *welch.confidence_interval()],
        cohen * special.poch(half - 0.5, 0.5) / np.sqrt(half),
        *rank_sum(first, second),
        np.median(np.subtract.outer(first, second)),
    ]


json.dump([figures(*pair) for pair in json.load(sys.stdin)], sys.stdout)
