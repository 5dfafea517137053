"""Who holds what when the source moves: each sensor a compact region of tiles, and the halo around it."""

import math

import numpy as np

from agents.arrays import Floats, Integers, positions_of
from agents.inference.tiles import Tiles, ideal_side
from agents.protocol.bits import numbers_in, set_of
from coordinator.assignment.problem import Assignment, Problem

TILES_A_SENSOR = 3
NARROWEST, WIDEST = 3, 6  # cells along a tile's side; wider ones pack better, and make coarser regions


def region_tiles(problem: Problem) -> Tiles:
    """Their size goes by the density of sensors, so a field that is only larger has the same."""
    count = len(problem.hypotheses)
    even = math.isqrt(count // (TILES_A_SENSOR * len(problem.models)))
    return Tiles.over(
        problem.hypotheses.grid, count, min(max(even, NARROWEST), max(ideal_side(count), WIDEST))
    )


def region_owners(problem: Problem, tiles: Tiles) -> Integers:
    """Sensors and tiles are halved together, so that regions are even, compact and near their owners."""
    places = np.column_stack(np.divmod(np.arange(tiles.count), tiles.across)[::-1])
    owners = np.empty(tiles.count, int)
    unsplit: list[tuple[Integers, Integers]] = [(np.arange(tiles.count), np.arange(len(problem.models)))]
    for some, sensors in unsplit:
        if len(sensors) == 1:
            owners[some] = sensors[0]
        elif len(some):
            axis = int(np.ptp(places[some], axis=0).argmax())
            some, sensors = _along(some, places, axis), _along(sensors, problem.positions, axis)
            half = len(sensors) // 2
            cut = round(len(some) * half / len(sensors))
            unsplit += [(some[:cut], sensors[:half]), (some[cut:], sensors[half:])]
    return owners


def assign_regions(problem: Problem, reach: int) -> Assignment:
    """`reach` is how many cells a source may go in a window."""
    tiles = region_tiles(problem)
    regions = positions_of(region_owners(problem, tiles), len(problem.models))
    held = [tiles.cells(numbers_in(tiles.around(set_of(owned), reach))) for owned in regions]
    sensors = np.repeat(np.arange(len(held)), [len(cells) for cells in held])
    return Assignment.from_pairs(len(problem.hypotheses), np.concatenate(held), sensors)


def _along(some: Integers, places: Floats | Integers, axis: int) -> Integers:
    return some[np.lexsort((places[some, 1 - axis], places[some, axis]))]
