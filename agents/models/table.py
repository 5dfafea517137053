"""Hypotheses that are labels, with each sensor's likelihoods given as a table."""

import bisect
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from agents.arrays import Floats, Integers
from agents.models.base import Model, Prediction
from agents.models.sums import Sums

LEAST_PROBABILITY = 1e-100  # stands for 0, whose logarithm no message can hold
LEAST_VARIANCE = 1e-6  # of a certain outcome, as a share of the squared range of the outcomes


@dataclass(frozen=True, kw_only=True)
class Table(Model):
    """Gaussian readings. Hypothesis k stands at the point (k, 0, 0), and has row k: a mean and a sigma."""

    name = "table"

    cells: bytes = b""  # doubles, row after row

    @property
    def rows(self) -> Floats:
        return np.frombuffer(self.cells).reshape(-1, 2)

    def mean(self, points: Floats) -> Floats:
        return self.rows[:, 0].take(_ids(points))

    def noise(self, points: Floats) -> Floats:
        return self.rows[:, 1].take(_ids(points))

    def gradient(self, points: Floats) -> Floats:
        return np.zeros((len(points), 2))


class OutcomeSums(Sums):
    """Also how often each outcome came. Any other reading counts as the nearest outcome."""

    def __init__(self, outcomes: Floats) -> None:
        super().__init__()
        self.borders = ((outcomes[1:] + outcomes[:-1]) / 2).tolist()
        self.extra = (0,) * len(outcomes)

    def add(self, readings: Iterable[float]) -> None:
        readings, counts = list(readings), list(self.extra)
        super().add(readings)
        for reading in readings:
            counts[bisect.bisect(self.borders, reading)] += 1
        self.extra = tuple(counts)

    def since(self, earlier: Sums) -> Self:
        later = super().since(earlier)
        later.extra = tuple(now - then for now, then in zip(self.extra, earlier.extra, strict=True))
        return later


class OutcomePrediction(Prediction):
    """The mean and variance of the outcome, which guide the planner, and the rows that `score` needs."""

    log_rows: Floats

    def of(self, rows: Floats) -> Self:
        self.log_rows = np.log(np.maximum(rows, LEAST_PROBABILITY))
        return self


@dataclass(frozen=True, kw_only=True)
class DiscreteTable(Table):
    """Row k has p(o | θ_k) for each outcome o.    ℓ(θ) = Σ_o n_o log p(o | θ)"""

    name = "discrete-table"

    values: bytes = b""  # doubles, ascending: the reading that stands for each outcome

    @property
    def outcomes(self) -> Floats:
        return np.frombuffer(self.values)

    @property
    def rows(self) -> Floats:
        return np.frombuffer(self.cells).reshape(-1, len(self.outcomes))

    def mean(self, points: Floats) -> Floats:
        return self.rows[_ids(points)] @ self.outcomes

    def noise(self, points: Floats) -> Floats:
        variance = (self.rows[_ids(points)] * np.square(self.outcomes - self.mean(points)[:, None])).sum(
            axis=1
        )
        noise: Floats = np.sqrt(np.maximum(variance, LEAST_VARIANCE * (np.ptp(self.outcomes) or 1) ** 2))
        return noise

    def predict(self, points: Floats, cell: float = 0.0) -> Prediction:
        return OutcomePrediction(*super().predict(points)).of(self.rows[_ids(points)])

    def sample(self, source: Floats, level: float, random: "np.random.Generator", count: int) -> Floats:
        return random.choice(self.outcomes, count, p=self.rows[_ids(source[None])[0]])

    def new_sums(self) -> Sums:
        return OutcomeSums(self.outcomes)

    def score(self, sums: Sums, prediction: Prediction) -> Floats:
        assert isinstance(prediction, OutcomePrediction)
        score: Floats = prediction.log_rows @ np.array(sums.extra, float)
        return score

    def best_fit(self, sums: Sums, envelope: Floats) -> float:
        return float((np.log(np.maximum(self.rows, LEAST_PROBABILITY)) @ np.array(sums.extra, float)).max())


def _ids(points: Floats) -> Integers:
    return points[:, 0].astype(np.int64)
