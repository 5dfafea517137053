"""An observer's view of all the readings at once. No sensor has it, and no rule uses it."""

import copy
import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from agents.arrays import Floats
from agents.hypotheses import Hypotheses
from agents.models import Counts, Model, Prediction, Sums

FEWEST_THINNED = 30
SHARED_ERROR = 1.0  # chosen on real recordings; docs/field-data.md gives the coverage with and without it


def summarise(model: Model, pieces: Iterable[Floats]) -> Sums:
    """The sums that a sensor would keep of these readings, a whole array at a time."""
    sums = model.new_sums()
    for values in filter(len, pieces):
        if type(sums) is Sums:  # the pairwise update of Chan, Golub and LeVeque
            mean, total = float(values.mean()), sums.count + len(values)
            step = mean - sums.mean
            sums.scatter += (
                float(np.square(values - mean).sum()) + step * step * sums.count * len(values) / total
            )
            sums.mean += step * len(values) / total
            sums.count = total
        else:
            sums.add(values.tolist())
    return sums


def central_posterior(models: Sequence[Model], sums: dict[int, Sums], hypotheses: Hypotheses) -> Floats:
    """The posterior that the default rule confirms, worked out in one place."""
    scores = np.zeros(len(hypotheses))
    for sensor, own in sums.items():
        if own.count:
            scores += models[sensor].score(own, models[sensor].predict(hypotheses.points, hypotheses.cell))
    weights = np.exp(scores - scores.max())
    posterior: Floats = weights / weights.sum()
    return posterior


@dataclass(frozen=True, eq=False)
class Evidence:
    """The sensors that have readings, with their models and sums."""

    sensors: list[int]
    models: list[Model]
    sums: list[Sums]

    @classmethod
    def of(cls, models: Sequence[Model], sums: dict[int, Sums]) -> Self:
        sensors = sorted(sensor for sensor in sums if sums[sensor].count)
        # Whatever the scenario assumes, a real source is not at the very centre of its cell.
        spread = [models[sensor] for sensor in sensors]
        spread = [
            model if model.cell_spread else dataclasses.replace(model, cell_spread=True) for model in spread
        ]
        return cls(sensors, spread, [sums[sensor] for sensor in sensors])

    def __len__(self) -> int:
        return len(self.sensors)

    def without(self, at: int) -> Self:
        sensors, models, sums = self.sensors.copy(), self.models.copy(), self.sums.copy()
        del sensors[at], models[at], sums[at]
        return type(self)(sensors, models, sums)

    @property
    def counts(self) -> Floats:
        return np.array([sums.count for sums in self.sums], dtype=float)

    def predict(self, points: Floats, cell: float) -> Prediction:
        """Every sensor's prediction, as arrays of shape (sensors, points)."""
        return Prediction(*np.array([model.predict(points, cell) for model in self.models]).swapaxes(0, 1))

    def spread(self, prediction: Prediction) -> Floats:
        """The part of τ² that is due to the size of the cell."""
        return np.maximum(prediction.static - self.models[0].sigma_static ** 2, 0.0)

    def thinned(self, prediction: Prediction) -> Self:
        """With no more readings than cells of this prediction's size can use.

        Where σ depends on the place, a long run's scatter pins the place more finely than a cell, and a cell
        would be judged by its centre.
        """
        some = Prediction(*(part[:, :: max(part.shape[1] // 16, 1)] for part in prediction))
        most = FEWEST_THINNED + 10 * np.median(some.variance / np.maximum(self.spread(some), 1e-100), axis=1)
        return type(self)(self.sensors, self.models, list(map(_thinned, self.sums, most.tolist())))

    def scores(self, prediction: Prediction) -> Floats:
        """Each sensor's log-likelihood at each point."""
        rows = zip(self.models, self.sums, *prediction, strict=True)
        return np.array([model.score(sums, Prediction(*own)) for model, sums, *own in rows])

    def misfits(self, prediction: Prediction, point: int = 0) -> Floats:
        """How far each sensor's mean reading is from its prediction at one point, in squared deviations.

        This is (z̄ − g)² / v, or for counts the deviance of the gamma–Poisson mixture. Under the model each is
        about χ² with one degree of freedom.
        """
        mean, variance, static = (part[:, point] for part in prediction)
        observed, counts = np.array([sums.mean for sums in self.sums]), self.counts
        if isinstance(self.models[0], Counts):
            total, expected, shape = counts * observed, counts * mean, mean**2 / np.maximum(static, 1e-100)
            own = total * np.log(np.maximum(total, 1e-100) / expected)
            deviance: Floats = 2 * (own - (total + shape) * np.log1p((total - expected) / (expected + shape)))
            return deviance.clip(0.0)
        squared: Floats = np.square(self.models[0].difference(observed, mean)) / (variance / counts + static)
        return squared

    def excess(self, prediction: Prediction, point: int = 0) -> float:
        """φ ≥ 1: how many times the model's variance an honest region should allow for, at the best point.

        One factor is the misfit for each degree of freedom, where a place costs two sensors. The other grows
        with the share of v that is constant error. The likelihood takes those errors as independent, but one
        wall or hill bends many links alike, and that moves the peak without showing as misfit.
        """
        misfit = float(self.misfits(prediction, point).sum()) / max(len(self) - 2, 1)
        static = self.models[0].sigma_static ** 2
        share = float(np.mean(static / (static + prediction.variance[:, point] / self.counts)))
        return max(misfit, 1.0) * (1 + SHARED_ERROR * share)


def _thinned(sums: Sums, most: float) -> Sums:
    if sums.count <= most + 1:
        return sums
    fewer = copy.copy(sums)
    fewer.count = int(most)
    fewer.scatter *= (fewer.count - 1) / (sums.count - 1)
    return fewer
