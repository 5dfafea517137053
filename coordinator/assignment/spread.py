"""Uses up the capacity that the search left."""

import numpy as np

from agents.arrays import Integers, positions_of
from coordinator.assignment.geometry import smallest, squared_distances
from coordinator.assignment.problem import Assignment, Problem


def spread(problem: Problem, assignment: Assignment, cells: Integers, capacity: Integers) -> Assignment:
    """Let each sensor with room take hypotheses from its neighbours, until it is full or they have no more.

    It prefers those that are near and have few holders. No sensor more than doubles its share in one sweep,
    so that what is near has time to reach it. Hypothesis v takes up `cells[v]` of a sensor's `capacity`.
    """
    points, sizes, hypotheses = problem.hypotheses.points, assignment.sizes, assignment.hypotheses
    held = [hypotheses[entries] for entries in positions_of(assignment.sensors, len(problem.models))]
    offered = np.zeros(len(points), dtype=bool)
    room = [int(most - cells[own].sum()) for most, own in zip(capacity, held, strict=True)]
    hopeful, least = [True] * len(held), cells.min()
    while any(hopeful):
        for sensor, neighbours in problem.neighbours.items():
            asks, hopeful[sensor] = hopeful[sensor], False
            if not asks or room[sensor] < least:
                continue
            for other in neighbours:
                offered[held[other]] = True
            offered[held[sensor]] = False
            offers = np.flatnonzero(offered)
            offered[offers] = False
            offers = offers[cells[offers] <= room[sensor]]
            if len(offers):
                reluctance = squared_distances(points[offers], problem.positions[sensor]) * sizes[offers]
                best = smallest(reluctance, len(held[sensor]) + 16)
                taken = offers[best[reluctance[best].argsort(kind="stable")]]
                taken = taken[cells[taken].cumsum() <= room[sensor]]
                room[sensor] -= int(cells[taken].sum())
                held[sensor] = np.append(held[sensor], taken)
                sizes[taken] += 1
                for other in (sensor, *neighbours):
                    hopeful[other] = True
    sensors = np.repeat(np.arange(len(held)), [len(own) for own in held])
    return Assignment.from_pairs(len(points), np.concatenate(held), sensors)
