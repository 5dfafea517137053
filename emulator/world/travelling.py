"""Simulated readings of sources that move, come and go."""

from collections.abc import Sequence

import numpy as np

from agents.arrays import Floats, Integers
from agents.models import Model
from emulator.world.paths import Paths
from emulator.world.readings import CHUNK, Readings, Simulated
from emulator.world.streams import Stream


class Travelling(Simulated):
    """A reading is taken in the middle of its round. Levels and constant errors last for the whole run."""

    def __init__(self, models: Sequence[Model], paths: Paths, seed: int, rounds: int) -> None:
        super().__init__(
            models, np.array([own.points[0] for own in paths.courses]).reshape(-1, 3), seed, rounds
        )
        self.courses = paths.courses

    def count_before(self, sensor: int, first: int) -> int:
        return Readings.count_before(self, sensor, first)

    def block(self, sensor: int, first: int, last: int) -> tuple[Integers, Floats]:
        counts, values = super().block(sensor, first, last)
        heard = ~np.isnan(values)
        counts[: len(values)] = heard
        return counts, values[heard]

    def _draw(self, sensor: int, chunk: int) -> Floats:
        """NaN in a round without a reading."""
        random = Stream.READINGS.random(self.seed, sensor, chunk)
        model, middles = self.models[sensor], chunk * CHUNK + np.arange(0.5, CHUNK, dtype=np.float64)
        error = Stream.LEVEL.random(self.seed, sensor).normal()
        values, heard = np.full(CHUNK, model.quiet_rate), np.zeros(CHUNK, int)
        for course in self.courses:
            points, level = course.at(middles), self.levels[course.source]
            there = np.flatnonzero(~np.isnan(points[:, 0]))
            if not len(there := there[model.hears(points[there])]):
                continue
            heard[there] += 1
            own = model.at_level(level) if level else model
            if model.POISSON:
                values[there] += own.expected(points[there]) - model.quiet_rate
            else:  # of the sources heard so far, each is as likely to be the one that is read
                there = there[random.random(len(there)) * heard[there] < 1]
                values[there] = _along(own, points[there], error, random)
        if model.POISSON:
            values = random.poisson(np.maximum(values + error * np.sqrt(model.static_at(values)), 0)).astype(
                float
            )
        return values if model.POISSON and not model.reach else np.where(heard, values, np.nan)


def _along(model: Model, points: Floats, error: float, random: "np.random.Generator") -> Floats:
    """One reading for each point, with a constant error of so many standard deviations."""
    mean, variance, static = model.predict(points)
    levels = mean + error * np.sqrt(static)
    if type(model).sample is Model.sample:
        return random.normal(levels, np.sqrt(variance))
    return np.array([model.sample(*each, random, 1)[0] for each in zip(points, levels.tolist(), strict=True)])
