"""Uses up the capacity that the search left."""

import numpy as np

from coordinator.assignment.geometry import smallest, squared_distances
from coordinator.assignment.problem import Assignment, Problem, positions_of


def spread(problem: Problem, assignment: Assignment) -> Assignment:
    """Let each sensor with room take hypotheses from its neighbours, until it is full or they have no more.

    It prefers those that are near and have few holders. No sensor more than doubles its share in one sweep,
    so that what is near has time to reach it.
    """
    points, sizes, hypotheses = problem.hypotheses.points, assignment.sizes, assignment.hypotheses
    held = [hypotheses[entries] for entries in positions_of(assignment.sensors, len(problem.models))]
    offered = np.zeros(len(points), dtype=bool)
    changed = True
    while changed:
        changed = False
        for sensor, neighbours in enumerate(problem.neighbours):
            room = problem.room[sensor] - len(held[sensor])
            if not room:
                continue
            for other in neighbours:
                offered[held[other]] = True
            offered[held[sensor]] = False
            offers = np.flatnonzero(offered)
            offered[offers] = False
            if len(offers):
                reluctance = squared_distances(points[offers], problem.positions[sensor]) * sizes[offers]
                taken = offers[smallest(reluctance, min(room, len(held[sensor]) + 16))]
                held[sensor] = np.append(held[sensor], taken)
                sizes[taken] += 1
                changed = True
    sensors = np.repeat(np.arange(len(held)), [len(own) for own in held])
    return Assignment.from_pairs(len(points), np.concatenate(held), sensors)
