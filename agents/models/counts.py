"""Counts from a radiating source."""

import math
from dataclasses import dataclass

import numpy as np

from agents.arrays import Floats
from agents.models.base import Prediction
from agents.models.radial import Radial
from agents.models.sums import Sums

POISSON_SHAPE = 1e30  # a gamma this narrow is a point, to double precision


@dataclass(frozen=True, kw_only=True)
class Counts(Radial):
    """Poisson, with mean background + strength / max(d, min_distance)². `sigma` plays no part."""

    name = "counts"
    background: float = 1.0
    strength: float = 1000.0
    min_distance: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("strength", "min_distance")
        self.require_positive("background", "offset", or_zero=True)

    @property
    def flat_within(self) -> float:
        return self.min_distance

    def at_distance(self, distance: Floats) -> Floats:
        return self.background + self.strength / np.square(np.maximum(distance, self.min_distance))

    def slope(self, distance: Floats) -> Floats:
        outside = -2 * self.strength / np.maximum(distance, self.min_distance) ** 3
        return np.where(distance < self.min_distance, 0.0, outside)

    def noise(self, points: Floats) -> Floats:
        return np.sqrt(self.expected(points))

    def draw_level(self, source: Floats, random: np.random.Generator) -> float:
        rate = float(self.expected(source[None])[0])
        static = self.sigma_static**2
        return float(random.gamma(rate * rate / static, static / rate)) if static else rate

    def sample(self, source: Floats, level: float, random: np.random.Generator, count: int) -> Floats:
        return random.poisson(level, count).astype(float)

    def score(self, sums: Sums, prediction: Prediction) -> Floats:
        """K counts in n readings, at a rate drawn once from a gamma of mean g and shape a = g² / τ².

            ℓ = K log g + log Γ(a + K) − log Γ(a) − K log a − (a + K) log(1 + n g / a)

        The log-gammas are subtracted in Stirling's form, which stays accurate as τ → 0, where ℓ is Poisson.
        """
        rate, _, static = prediction
        total = sums.count * sums.mean
        shape = 1 / np.maximum(static / (rate * rate), 1 / POISSON_SHAPE)
        after = shape + total
        rising = (after - 0.5) * np.log1p(total / shape) - total + _stirling(after) - _stirling(shape)
        score: Floats = total * np.log(rate) + rising - after * np.log1p(sums.count * rate / shape)
        return score

    def best_fit(self, sums: Sums, envelope: Floats) -> float:
        """No mixture of rates beats the best single one: c = K log z̄ − K."""
        total = sums.count * sums.mean
        return total * math.log(sums.mean) - total if total > 0 else 0.0


def _stirling(x: Floats) -> Floats:
    """log Γ(x) − ((x − ½) log x − x + ½ log 2π). The series is good to 10⁻¹⁰ from x = 10."""
    inverse = 1 / x
    squared = inverse * inverse
    remainder: Floats = inverse * (1 / 12 - squared * (1 / 360 - squared / 1260))
    small = x < 10
    remainder[small] = [
        math.lgamma(v) - (v - 0.5) * math.log(v) + v - 0.5 * math.log(math.tau) for v in x[small].tolist()
    ]
    return remainder
