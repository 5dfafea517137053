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
    """Of one source. Where a log has several, the first tag's readings list them all."""

    rounds: int
    tags: Sequence[str] = ()  # their names, if the log gives any
    later: Sequence["Readings"] = ()  # those of each tag after the first
    first_round = 1  # in which the network learns of this tag

    @abstractmethod
    def block(self, sensor: int, first: int, last: int) -> tuple[Integers, Floats]:
        """The number of readings in each round from `first` to `last`, and their values in order."""

    def since(self, sensor: int, first: int) -> Iterator[Floats]:
        """The values from round `first` to the end, in pieces."""
        for start in range(first, self.rounds + 1, LONG_BLOCK):
            yield self.block(sensor, start, min(start + LONG_BLOCK - 1, self.rounds))[1]

    def count_before(self, sensor: int, first: int) -> int:
        return int(self.block(sensor, 1, first - 1)[0].sum())

    def first_and_last(self, sensor: int) -> tuple[int, int] | None:
        """The rounds of its first and its last reading."""
        ends: list[int] = []
        for start in range(1, self.rounds + 1, LONG_BLOCK):
            taken = (
                start + self.block(sensor, start, min(start + LONG_BLOCK - 1, self.rounds))[0].nonzero()[0]
            )
            ends += [*taken[:1].tolist(), *taken[-1:].tolist()]
        return (ends[0], ends[-1]) if ends else None


class Simulated(Readings):
    """One reading a round, drawn from each sensor's own model. `sources` has shape (k, 3).

    Counts add up over the sources. Any other reading comes from one of them, so it needs one.
    """

    def __init__(
        self, models: Sequence[Model], sources: Floats, seed: int, rounds: int, known_level: bool = False
    ) -> None:
        self.models = models
        self.sources = sources
        self.seed = seed
        self.rounds = rounds
        random = Stream.SOURCE.random(seed, 1)
        drawn = models[0].sigma_shared and not known_level
        self.levels = [models[0].draw_shared(random) if drawn else 0.0 for _ in self.sources]
        self._latest: dict[int, tuple[int, Floats]] = {}

    def block(self, sensor: int, first: int, last: int) -> tuple[Integers, Floats]:
        counts = np.zeros(last - first + 1, dtype=np.int64)
        start, stop = first - 1, min(last, self.rounds)
        if stop <= start or not (len(self.sources) or self.models[sensor].POISSON):
            return counts, np.empty(0)
        counts[: stop - start] = 1
        pieces = [
            self._chunk(sensor, chunk)[max(start - chunk * CHUNK, 0) : stop - chunk * CHUNK]
            for chunk in range(start // CHUNK, (stop - 1) // CHUNK + 1)
        ]
        return counts, np.concatenate(pieces, dtype=np.float64)

    def count_before(self, sensor: int, first: int) -> int:
        return first - 1

    def _chunk(self, sensor: int, chunk: int) -> Floats:
        if self._latest.get(sensor, [None])[0] != chunk:
            self._latest[sensor] = chunk, self._draw(sensor, chunk)
        return self._latest[sensor][1]

    def _draw(self, sensor: int, chunk: int) -> Floats:
        random = Stream.READINGS.random(self.seed, sensor, chunk)
        model, constant = self.models[sensor], Stream.LEVEL.random(self.seed, sensor)
        heard = [
            (model.at_level(level) if level else model, source)
            for level, source in zip(self.levels, self.sources, strict=True)
        ]
        if model.POISSON:
            (own, source), *others = heard or [(model.at_level(-1.0), np.zeros(3))]
            more = sum(float(other.expected(place[None])[0]) - model.quiet_rate for other, place in others)
            return own.sample(source, own.draw_level(source, constant) + more, random, CHUNK)
        each = np.array(
            [own.sample(source, own.draw_level(source, constant), random, CHUNK) for own, source in heard]
        )
        return each[random.integers(len(each), size=CHUNK), np.arange(CHUNK)]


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

    def count_before(self, sensor: int, first: int) -> int:
        return int(self.taken[sensor].searchsorted(first))

    def first_and_last(self, sensor: int) -> tuple[int, int] | None:
        taken = self.taken[sensor][: self.count_before(sensor, self.rounds + 1)]
        return (int(taken[0]), int(taken[-1])) if len(taken) else None

    def without(self, sensors: Collection[int]) -> "Recorded":
        taken = [own[:0] if sensor in sensors else own for sensor, own in enumerate(self.taken)]
        return Recorded(
            taken, [own[: len(kept)] for own, kept in zip(self.values, taken, strict=True)], self.rounds
        )
