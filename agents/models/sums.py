"""All that a sensor remembers of its readings."""

import math
from collections.abc import Iterable


class Sums:
    """Count n, mean z̄ and scatter S = Σ (z − z̄)², by Welford's update (Technometrics, 1962)."""

    def __init__(self) -> None:
        self.count = 0
        self.mean = 0.0
        self.scatter = 0.0

    def add(self, readings: Iterable[float]) -> None:
        for reading in readings:
            self.count += 1
            step = reading - self.mean
            self.mean += step / self.count
            self.scatter += step * (reading - self.mean)


class AngleSums(Sums):
    """The same for angles. Each reading is first moved by whole turns to within π of the mean so far.

    Near the mean, the score is then exactly that of the wrapped residuals. The direction of summed sines and
    cosines would be off by a term in σ³, which shows in the posterior from about σ = 0.2.
    """

    def add(self, readings: Iterable[float]) -> None:
        super().add(self.mean + math.remainder(reading - self.mean, math.tau) for reading in readings)
