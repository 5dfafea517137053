"""What the planner is given, and what it returns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from agents.arrays import Flags, Floats, Integers
from agents.hypotheses import Hypotheses
from agents.models import Model
from coordinator.graph import Neighbours, neighbours_of

Progress = Callable[[float], None]  # is told the share of the planning that is done


@dataclass(frozen=True, eq=False)
class Problem:
    """n sensors with models of one kind, m hypotheses and e links. Sensors are numbered from 0."""

    models: Sequence[Model]
    hypotheses: Hypotheses
    links: Integers  # (e, 2), with i < j
    capacity: Integers  # (n,)

    @cached_property
    def room(self) -> Integers:
        """The capacity that can be used: no sensor holds a hypothesis twice."""
        return np.minimum(self.capacity.astype(np.int64), len(self.hypotheses))

    @cached_property
    def positions(self) -> Floats:
        return np.array([model.position for model in self.models], dtype=float)

    @cached_property
    def usable_links(self) -> Integers:
        """The links between sensors that can both hold something."""
        links = self.links.astype(np.int64).reshape(-1, 2)
        usable: Integers = links[(self.room[links] > 0).all(axis=1)]
        return usable

    @cached_property
    def adjacent(self) -> Flags:
        """(n, n): which pairs have a usable link."""
        adjacent = np.zeros((len(self.models),) * 2, dtype=bool)
        first, second = self.usable_links.T
        adjacent[first, second] = adjacent[second, first] = True
        return adjacent

    @cached_property
    def neighbours(self) -> Neighbours:
        """Each sensor's neighbours over the usable links."""
        return neighbours_of(range(len(self.models)), self.usable_links.tolist())


@dataclass(frozen=True, eq=False)
class Assignment:
    """The holders of hypothesis v are `sensors[starts[v]:starts[v + 1]]`, in ascending order."""

    starts: Integers
    sensors: Integers
    value: float = 0.0
    bound: float | None = None  # no assignment has a higher value; given only where that is proven

    @classmethod
    def from_pairs(cls, count: int, hypotheses: Integers, sensors: Integers) -> Self:
        """`sensors[k]` holds `hypotheses[k]`, in any order, out of `count` hypotheses."""
        keys = np.sort(hypotheses.astype(np.int64) << 32 | sensors.astype(np.int64))
        return cls(keys.searchsorted(np.arange(count + 1, dtype=np.int64) << 32), keys & 0xFFFFFFFF)

    @property
    def sizes(self) -> Integers:
        """How many sensors hold each hypothesis."""
        return np.diff(self.starts)

    @property
    def hypotheses(self) -> Integers:
        """The hypothesis that each entry of `sensors` holds."""
        return np.repeat(np.arange(len(self.starts) - 1), self.sizes)

    def holders(self, hypothesis: int) -> Integers:
        return self.sensors[self.starts[hypothesis] : self.starts[hypothesis + 1]]

    def held_by_none_of(self, sensors: Iterable[int]) -> Integers:
        held = np.logical_or.reduceat(np.isin(self.sensors, list(sensors)), self.starts[:-1])
        return np.flatnonzero(~held)

    def entries(self, hypotheses: Integers) -> Integers:
        """Where in `sensors` the holders of these hypotheses are, one set after another."""
        ends = self.starts[hypotheses + 1]
        sizes = ends - self.starts[hypotheses]
        entries: Integers = np.repeat(ends - sizes.cumsum(), sizes)
        entries += np.arange(len(entries))
        return entries
