"""Tail probabilities of the normal, t and binomial distributions, without a dependency on scipy."""

from collections.abc import Callable
from functools import lru_cache
from math import erfc, exp, inf, lgamma, log, log1p, sqrt

Z = 1.959963984540054


def compute_t_p_value(t: float, degrees_of_freedom: float) -> float:
    """Two-sided."""
    x = degrees_of_freedom / (degrees_of_freedom + t * t)
    return _compute_beta_cdf(x, degrees_of_freedom / 2, 0.5)


@lru_cache(4096)
def compute_t_critical(degrees_of_freedom: float) -> float:
    """The two-sided 5% critical value, for at least one degree of freedom."""
    if degrees_of_freedom == inf:
        return Z
    return find_boundary(lambda t: compute_t_p_value(t, degrees_of_freedom) > 0.05, Z, 13)


def compute_sign_p_value(positives: float, negatives: float) -> float:
    """The two-sided exact sign test. The counts need not be integers."""
    if positives == negatives:
        return 1.0
    smaller, larger = sorted((positives, negatives))
    return min(1.0, 2 * _compute_beta_cdf(0.5, larger, smaller + 1))


def find_boundary(predicate: Callable[[float], bool], inside: float, outside: float) -> float:
    """Bisect for the last value from `inside` towards `outside` at which `predicate` is true."""
    while abs(outside - inside) > 1e-7:
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if predicate(middle) else (inside, middle)
    return inside


def _compute_beta_cdf(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, from its continued fraction (DLMF 8.17.22)."""
    if x <= 0:
        return 0.0
    if x > (a + 1) / (a + b + 2):  # the fraction converges slowly on this side
        return 1 - _compute_beta_cdf(1 - x, b, a)
    fraction, upper, lower, step = 1.0, 1.0, 0.0, 0
    while abs(upper * lower - 1) > 1e-12:
        step += 1
        m = step // 2
        term = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term *= x / ((a + step - 1) * (a + step))
        upper, lower = 1 + term / upper, 1 / (1 + term * lower)
        fraction *= upper * lower
    log_factor = lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)
    return exp(log_factor) / (a * fraction)


def compute_margin_p_value(difference: float, margin: float) -> float:
    """Two-sided, from the distance between `difference` and its 95% bound on the side of 0."""
    return erfc(Z * abs(difference) / margin / sqrt(2)) if margin else float(not difference)
