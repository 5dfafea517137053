"""A finished run beside its truth, as measures see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agents.arrays import Flags, Floats, Integers
from agents.errors import InputError
from emulator.results.assessment.region import cells_of
from emulator.results.record import Run
from emulator.results.timeline import DOWN
from emulator.world import World


@dataclass(frozen=True, eq=False)
class Trial:
    """Row 0 of an array is round 1. Sensors are in the order of `run.ids`."""

    run: Run
    _world: World
    _forgers: list[int]

    @cached_property
    def answers(self) -> Integers:
        """(rounds, sensors): each sensor's own hypothesis. Negative if it has none."""
        if (answers := self.run.sensor_answers) is None:
            raise InputError("The sensors changed their answers too often to keep. Use fewer rounds.")
        return answers

    @property
    def log_belief(self) -> Floats:
        """(rounds, sensors, hypotheses), normalised. NaN where a sensor holds no belief."""
        if self.run.log_belief is None:
            raise InputError("A measure reads log_belief. Give it needs_beliefs = True.")
        return self.run.log_belief

    @cached_property
    def truth(self) -> Integers:
        """(rounds,): the true hypothesis. −1 while there is no single source."""
        world = self._world
        if world.motion and world.hypotheses.grid and self.has_metres:
            cells = cells_of(np.nan_to_num(self._sources), world.hypotheses.grid)
            return np.where(np.isnan(self._sources[:, 0]), -1, cells)
        if not world.truths:
            raise InputError("A measure needs the true source. Give source.at, or leave that measure out.")
        truths = dict(self._world.truths)
        return self._by_round([(first, truths.get(first, -1)) for first, _ in self._world.stages])

    @property
    def has_metres(self) -> bool:
        """Whether the truth is known, and is a place."""
        world = self._world
        return bool(world.paths and (world.truths or (world.motion and world.paths.courses)))

    def distances(self, hypotheses: Integers) -> Floats:
        """For (rounds, sensors) hypotheses, the horizontal metres from the source. NaN for a negative one."""
        if not self.has_metres:
            cure = "Draw `correct` instead" if self._world.truths else "Give source.at one place"
            raise InputError(f"An error in metres needs a true source that is a place. {cure}.")
        offsets = (
            self.run.hypotheses.points[hypotheses.clip(0), :2] - self._sources[: len(hypotheses), None, :2]
        )
        return np.where(hypotheses < 0, np.nan, np.linalg.norm(offsets, axis=2))

    @cached_property
    def _sources(self) -> Floats:
        """(rounds, 3). After sensing, the truth stays as it last was."""
        world, rounds = self._world, np.arange(1, self.run.result["rounds"] + 1)
        assert world.paths
        sources = world.paths.lone_source(np.minimum(rounds, world.rounds) - 0.5)
        if world.source is not None:
            sources[world.rounds - 1 :] = world.source
        return sources

    def _by_round(self, stretches: Sequence[tuple[int, Any]]) -> NDArray[Any]:
        """Each value holds from its round until the next one's."""
        firsts, values = zip(*stretches, strict=True)
        rounds = np.arange(1, self.run.result["rounds"] + 1)
        return np.array(values)[np.searchsorted(firsts, rounds, "right") - 1]

    @cached_property
    def honest(self) -> Flags:
        """(sensors,): those whose messages no adversary writes."""
        return np.isin(np.arange(len(self.run.ids)), self._forgers, invert=True)

    @cached_property
    def judged(self) -> Flags:
        """(rounds, sensors): those that a measure counts, being honest and alive."""
        judged: Flags = self.honest & (self.answers != DOWN)
        return judged
