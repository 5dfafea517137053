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
    """The same for angles: z̄ = arg Σ e^(iz), and S = −2n log(|Σ e^(iz)| / n).

    A wrapped normal has E e^(iz) = e^(iμ − σ²/2), so S estimates nσ² as it does on the line.
    """

    def __init__(self) -> None:
        super().__init__()
        self.sines = 0.0
        self.cosines = 0.0

    def add(self, readings: Iterable[float]) -> None:
        for reading in readings:
            self.count += 1
            self.sines += math.sin(reading)
            self.cosines += math.cos(reading)
        if self.count:
            resultant = math.hypot(self.sines, self.cosines) / self.count
            self.mean = math.atan2(self.sines, self.cosines)
            self.scatter = -2 * self.count * math.log(min(max(resultant, 1e-12), 1.0))
