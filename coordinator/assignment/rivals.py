"""Which other hypotheses could be mistaken for each one."""

from functools import cached_property

import numpy as np

from agents.arrays import Floats, Integers
from coordinator.assignment.geometry import patches, smallest, squared_distances
from coordinator.assignment.problem import Assignment, Problem, positions_of

TILE = 256  # hypotheses that are searched together
SENSORS_IN_REACH = 40  # a mirror image lies within the area that this many sensors cover
LEAST_REACH = 1024
MOST_COMPARISONS = 500_000_000


def precision(problem: Problem, sensor: int, hypotheses: Integers) -> Floats:
    """1 / 2(σ² + τ²): the evidence in one reading, for each squared unit by which its mean is off."""
    _, variance, static = problem.models[sensor].predict(
        problem.hypotheses.points[hypotheses], problem.hypotheses.cell
    )
    return 0.5 / (variance + static)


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
        tiles = []
        for tile in patches(self.points, TILE):
            distance = squared_distances(self.points, self.points[tile].mean(axis=0))
            distance[tile] = -1
            around = smallest(distance, self.reach)
            around = around[distance[around].argsort(kind="stable")]
            around[: len(tile)] = tile
            tiles.append((tile, around))
        return tiles

    def nearest(self, count: int) -> Integers:
        """Each hypothesis's closest others, shape (m, count). It stands in itself for any that are lacking."""
        nearest = np.empty((len(self.points), count), dtype=np.int64)
        for tile, around in self._tiles:
            close = around[: 3 * TILE]
            distance = sum(np.square(axis[tile, None] - axis[close]) for axis in self.points.T)
            assert isinstance(distance, np.ndarray)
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
        """For each hypothesis v, the rival u with the least evidence Σ_i w_iv (g_i(u) − g_i(v))², and that sum.

        The sum is over v's holders, and `weights` lines up with `sets.sensors`. Rivals in `known`, of shape
        (m, r), are passed over. Expanding the square turns a tile's sums into one product of matrices.
        """
        rival, least = np.arange(len(self.points)), np.zeros(len(self.points))
        sizes = sets.sizes
        for tile, around in self._tiles:
            own = np.arange(len(tile))
            row = np.repeat(own, sizes[tile])
            entries = np.arange(len(row)) + (sets.starts[tile + 1] - sizes[tile].cumsum())[row]
            sensors, column = np.unique(sets.sensors[entries], return_inverse=True)
            weight = np.zeros((len(tile), len(sensors)))
            weight[row, column] = weights[entries]

            means = self._centred_means(sensors, around, len(tile))
            pull = weight * means[:, own].T
            evidence = np.hstack([weight, -2 * pull]) @ np.vstack([means * means, means])
            evidence[own, own] = np.inf
            if known is not None:
                place = np.full(len(self.points), -1)
                place[around] = np.arange(len(around))
                passed = place[known[tile]]
                evidence[own[:, None], np.where(passed < 0, own[:, None], passed)] = np.inf
            found = evidence.argmin(axis=1)
            rival[tile] = around[found]
            least[tile] = (weight * np.square(means[:, found] - means[:, own]).T).sum(axis=1)
        return rival, least

    def weights(self, sets: Assignment) -> Floats:
        """The precision of each entry of `sets.sensors`."""
        weights, hypotheses = np.empty(len(sets.sensors)), sets.hypotheses
        for sensor, entries in enumerate(positions_of(sets.sensors, len(self.problem.models))):
            if len(entries):
                weights[entries] = precision(self.problem, sensor, hypotheses[entries])
        return weights

    def _centred_means(self, sensors: Integers, around: Integers, tile_size: int) -> Floats:
        """g less its value in the tile's middle, which keeps angles from wrapping close to the tile."""
        points = self.points[around]
        middle = squared_distances(points[:tile_size], points[:tile_size].mean(axis=0)).argmin()
        means = np.array([self.problem.models[sensor].expected(points) for sensor in sensors])
        return self.problem.models[0].difference(means, means[:, middle, None])
