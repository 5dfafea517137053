"""Each sensor's readings, served in blocks of rounds."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from agents.arrays import Floats, Integers
from agents.models import Model
from emulator.world.streams import Stream

CHUNK = 1024  # rounds that are simulated together; changing it changes every simulated reading
LONG_BLOCK = 256 * CHUNK


class Readings(ABC):
    rounds: int

    @abstractmethod
    def block(self, sensor: int, first: int, last: int) -> tuple[Integers, Floats]:
        """The number of readings in each round from `first` to `last`, and their values in order."""

    @abstractmethod
    def since(self, sensor: int, first: int) -> Iterator[Floats]:
        """The values from round `first` to the end, in pieces."""


class Simulated(Readings):
    """One reading a round, drawn from each sensor's own model."""

    def __init__(self, models: Sequence[Model], source: Floats, seed: int, rounds: int) -> None:
        self.models = models
        self.source = source
        self.seed = seed
        self.rounds = rounds
        self._levels: dict[int, float] = {}
        self._latest: dict[int, tuple[int, Floats]] = {}

    def block(self, sensor: int, first: int, last: int) -> tuple[Integers, Floats]:
        counts = np.zeros(last - first + 1, dtype=np.int64)
        start, stop = first - 1, min(last, self.rounds)
        if stop <= start:
            return counts, np.empty(0)
        counts[: stop - start] = 1
        pieces = [
            self._chunk(sensor, chunk)[max(start - chunk * CHUNK, 0) : stop - chunk * CHUNK]
            for chunk in range(start // CHUNK, (stop - 1) // CHUNK + 1)
        ]
        return counts, np.concatenate(pieces, dtype=np.float64)

    def since(self, sensor: int, first: int) -> Iterator[Floats]:
        for start in range(first, self.rounds + 1, LONG_BLOCK):
            yield self.block(sensor, start, min(start + LONG_BLOCK - 1, self.rounds))[1]

    def _chunk(self, sensor: int, chunk: int) -> Floats:
        latest = self._latest.get(sensor)
        if latest is None or latest[0] != chunk:
            model = self.models[sensor]
            if sensor not in self._levels:
                self._levels[sensor] = model.draw_level(self.source, Stream.LEVEL.random(self.seed, sensor))
            random = Stream.READINGS.random(self.seed, sensor, chunk)
            latest = chunk, model.sample(self.source, self._levels[sensor], random, CHUNK)
            self._latest[sensor] = latest
        return latest[1]


class Recorded(Readings):
    """For each sensor, the round of every reading in rising order, and the readings."""

    def __init__(self, taken: list[Integers], values: list[Floats], rounds: int) -> None:
        self.taken = taken
        self.values = values
        self.rounds = rounds

    def block(self, sensor: int, first: int, last: int) -> tuple[Integers, Floats]:
        taken = self.taken[sensor]
        start, stop = taken.searchsorted([first, last + 1])
        counts = np.bincount(taken[start:stop] - first, minlength=last - first + 1)
        return counts, self.values[sensor][start:stop].copy()

    def since(self, sensor: int, first: int) -> Iterator[Floats]:
        yield self.values[sensor][self.taken[sensor].searchsorted(first) :]

    def without(self, sensors: Collection[int]) -> "Recorded":
        taken = [own[:0] if sensor in sensors else own for sensor, own in enumerate(self.taken)]
        return Recorded(
            taken, [own[: len(kept)] for own, kept in zip(self.values, taken, strict=True)], self.rounds
        )
