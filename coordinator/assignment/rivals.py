"""Which other hypotheses could be mistaken for each one."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agents.arrays import Floats, Integers
from agents.models import Bearing
from coordinator.assignment.geometry import patches, smallest, squared_distances
from coordinator.assignment.problem import Assignment, Problem, positions_of

Signatures = NDArray[Any]  # real or complex

TILE = 256  # hypotheses that are searched together
SENSORS_IN_REACH = 40  # a mirror image lies within the area that this many sensors cover
LEAST_REACH = 1024
MOST_FAR = 4096  # beyond the nearest LEAST_REACH, at most this many are compared, evenly spread
MOST_COMPARISONS = 500_000_000


def precision(problem: Problem, sensor: int, hypotheses: Integers) -> Floats:
    """1 / 2(σ² + τ²): the evidence in one reading, for each squared unit by which its mean is off."""
    _, variance, static = problem.models[sensor].predict(
        problem.hypotheses.points[hypotheses], problem.hypotheses.cell
    )
    return 0.5 / (variance + static)


def signature(problem: Problem, sensor: int, points: Floats) -> Signatures:
    """The mean reading g. An angle becomes e^(ig), so that differences need no wrapping."""
    model = problem.models[sensor]
    mean = model.expected(points)
    return np.exp(1j * mean) if isinstance(model, Bearing) else mean


def squared(apart: Signatures) -> Floats:
    square: Floats = (apart * apart.conj()).real
    return square


class Rivals:
    """Searches all of Θ for rivals or, where Θ is large, the `reach` hypotheses around each tile of it."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.points = problem.hypotheses.points
        m = len(self.points)
        wanted = min(SENSORS_IN_REACH * m // len(problem.models), MOST_COMPARISONS // m)
        self.reach = min(m, max(wanted, LEAST_REACH))

    @cached_property
    def _tiles(self) -> list[tuple[Integers, Integers]]:
        """Each tile, and the hypotheses in its reach: its own first, then the rest from near to far."""
        groups = patches(self.points, TILE)
        centres = np.array([self.points[group].mean(axis=0) for group in groups])
        enough = 2 * self.reach // min(map(len, groups)) + 9
        tiles = []
        for number, tile in enumerate(groups):
            close = smallest(squared_distances(centres, centres[number]), enough)
            others = np.concatenate([tile[:0], *(groups[other] for other in close if other != number)])
            order = squared_distances(self.points[others], centres[number]).argsort(kind="stable")
            near, far = np.split(np.append(tile, others[order[: self.reach - len(tile)]]), [LEAST_REACH])
            tiles.append((tile, np.append(near, far[:: len(far) // MOST_FAR + 1])))
        return tiles

    def nearest(self, count: int) -> Integers:
        """Each hypothesis's closest others, shape (m, count). Where there are too few, itself."""
        nearest = np.empty((len(self.points), count), dtype=np.int64)
        for tile, around in self._tiles:
            close = around[: 2 * TILE]
            distance = np.zeros((len(tile), len(close)))
            for axis in self.points.T:
                distance += np.square(axis[tile, None] - axis[close])
            own = np.arange(len(tile))
            distance[own, own] = np.inf
            for rank in range(count):
                closest = distance.argmin(axis=1)
                nearest[tile, rank] = np.where(np.isinf(distance[own, closest]), tile, close[closest])
                distance[own, closest] = np.inf
        return nearest

    def hardest(
        self, sets: Assignment, weights: Floats, known: Integers | None = None
    ) -> tuple[Integers, Floats]:
        """For each hypothesis v, the rival u with the least Σ_i w_iv |g_i(u) − g_i(v)|², and that sum.

        The sum is over v's holders, and `weights` lines up with `sets.sensors`. Rivals in `known`, of shape
        (m, r), are passed over. Expanding the square turns a tile's sums into one product of matrices.
        """
        rival, least = np.arange(len(self.points)), np.zeros(len(self.points))
        sizes, place = sets.sizes, np.full(len(self.points), -1)
        for tile, around in self._tiles:
            own = np.arange(len(tile))
            row = np.repeat(own, sizes[tile])
            entries = np.arange(len(row)) + (sets.starts[tile + 1] - sizes[tile].cumsum())[row]
            sensors, column = np.unique(sets.sensors[entries], return_inverse=True)
            weight = np.zeros((len(tile), len(sensors)))
            weight[row, column] = weights[entries]

            points = self.points[around]
            means = np.array([signature(self.problem, sensor, points) for sensor in sensors])
            means -= means[:, own].mean(axis=1, keepdims=True)  # so that large squares do not cancel
            parts = [means.real, means.imag] if np.iscomplexobj(means) else [means]
            pulls = [-2 * weight * part[:, own].T for part in parts]
            evidence = np.hstack([weight, *pulls]) @ np.vstack([squared(means), *parts])
            evidence[own, own] = np.inf
            if known is not None:
                place[around] = np.arange(len(around))
                passed = place[known[tile]]
                place[around] = -1
                evidence[own[:, None], np.where(passed < 0, own[:, None], passed)] = np.inf
            found = evidence.argmin(axis=1)
            rival[tile] = around[found]
            least[tile] = (weight * squared(means[:, found] - means[:, own]).T).sum(axis=1)
        return rival, least

    def weights(self, sets: Assignment) -> Floats:
        """The precision of each entry of `sets.sensors`."""
        weights, hypotheses = np.empty(len(sets.sensors)), sets.hypotheses
        for sensor, entries in enumerate(positions_of(sets.sensors, len(self.problem.models))):
            if len(entries):
                weights[entries] = precision(self.problem, sensor, hypotheses[entries])
        return weights
