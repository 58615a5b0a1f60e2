"""Random numbers, against SciPy's distributions. The keys are fixed."""

import numpy as np
import pytest
import scipy.stats

import plait

DRAWS = 100_000
LEAST_P_VALUE = 1e-4


def assert_drawn_from(draws, distribution):
    """Pearson's test, over up to 60 classes that end at whole numbers."""
    ends = np.unique(distribution.ppf(np.r_[1e-3, np.linspace(0.01, 0.99, 57), 1 - 1e-3]))
    ends = ends[distribution.sf(ends) > 1e-4]
    counts = np.bincount(np.searchsorted(ends, np.asarray(draws)), minlength=len(ends) + 1)
    chances = np.diff(distribution.cdf(ends), prepend=0, append=1)
    assert scipy.stats.chisquare(counts, chances * DRAWS).pvalue > LEAST_P_VALUE


@pytest.mark.parametrize("n", [1, 3, 12, 100, 5000, 10**8, 10**12])
@pytest.mark.parametrize("mean", [0.05, 0.9, 8.5, "half", "most"])
def test_binomial(device, n, mean):
    p = 0.5 if mean == "half" else 0.93 if mean == "most" else min(mean / n, 0.4)
    assert_drawn_from(plait.random.binomial(n, n, p, (DRAWS,)), scipy.stats.binom(n, p))


def test_binomial_with_parameters_for_each(device):
    n, p = np.array([[10], [400]]), np.array([0.25, 0.875], "float32")
    draws = np.asarray(plait.random.binomial(1, plait.asarray(n), plait.asarray(p), (DRAWS, 2, 2)))
    for i, j in np.ndindex(2, 2):
        assert_drawn_from(draws[:, i, j], scipy.stats.binom(n[i, 0], float(p[j])))


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("int8", -128, 128), ("uint16", 3, 10), ("uint32", 0, 3 * 2**30), ("int64", -(2**40), 2**45)],
)
def test_integers(device, name, low, high):
    draws = plait.random.integers(2, low, high, (DRAWS,), dtype=getattr(plait, name))
    assert low <= int(plait.min(draws)) and int(plait.max(draws)) < high
    assert_drawn_from(draws, scipy.stats.randint(low, high))


@pytest.mark.parametrize("p", [0.002, 0.5, 0.9])
def test_bernoulli(device, p):
    assert_drawn_from(plait.random.bernoulli(3, p, (DRAWS,)), scipy.stats.bernoulli(p))


def test_exponential(device):
    draws = np.asarray(plait.random.exponential(4, (DRAWS,)))
    assert scipy.stats.kstest(draws, scipy.stats.expon.cdf).pvalue > LEAST_P_VALUE


@pytest.mark.parametrize(
    ("name", "parameter", "distribution"),
    [
        ("uniform", "high", scipy.stats.uniform(0, 2)),
        ("normal", "loc", scipy.stats.norm(2)),
        ("normal", "scale", scipy.stats.norm(0, 2)),
        ("exponential", "scale", scipy.stats.expon(0, 2)),
    ],
)
def test_an_array_of_parameters_gets_a_draw_for_each(name, parameter, distribution):
    draws = getattr(plait.random, name)(5, **{parameter: plait.full(1000, 2.0)})
    assert scipy.stats.kstest(np.asarray(draws), distribution.cdf).pvalue > LEAST_P_VALUE
