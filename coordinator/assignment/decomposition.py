"""The default solver. Only capacity ties the hypotheses together, so price it and treat them one by one."""

import numpy as np

from coordinator.assignment.candidates import Candidates
from coordinator.assignment.cores import fit_cores, load_of
from coordinator.assignment.growth import admit
from coordinator.assignment.master import improve
from coordinator.assignment.objective import Objective
from coordinator.assignment.prices import find_prices
from coordinator.assignment.problem import Assignment, Problem
from coordinator.assignment.spread import spread

SMALL_NETWORK = 32  # up to here, every sensor is tried for every hypothesis
SMALL_PROBLEM = 64, 1500  # and up to this many sensors, if there are no more hypotheses than this
FEWEST_CANDIDATES = 20
MOST_CANDIDATES = 48
CANDIDATES_PER_HOLDER = 3


def decompose(objective: Objective) -> Assignment:
    problem = objective.problem
    n, m = len(problem.models), len(problem.hypotheses)
    if objective.fills_capacity and problem.room.min() == m and _is_connected(problem):
        return Assignment(np.arange(m + 1) * n, np.tile(np.arange(n), m))
    holders = problem.room.sum() / m
    width = int(np.clip(CANDIDATES_PER_HOLDER * holders, FEWEST_CANDIDATES, MOST_CANDIDATES))
    small = n <= SMALL_NETWORK or (n <= SMALL_PROBLEM[0] and m <= SMALL_PROBLEM[1])
    candidates = Candidates(problem, n if small else width)
    scorer = objective.scorer(candidates)
    budget = problem.room
    if objective.fills_capacity and not candidates.complete:
        # The search places the holders that matter most, and `spread` the rest.
        budget = np.ceil(budget * min(1, width / CANDIDATES_PER_HOLDER / holders)).astype(np.int64)

    market = find_prices(scorer, budget, least=2 if objective.wants_pairs and holders >= 2 else 1)
    cores = fit_cores(problem, np.take_along_axis(candidates.sensors, market.first, 1), objective.wants_pairs)
    ends = candidates.sensors[:, None, :] == cores[:, :, None]
    # Where the sensors nearby are full, a core may lie outside the candidates. The search leaves those alone.
    inside = ends.any(axis=2).all(axis=1)
    member = ends.any(axis=1) & inside[:, None]
    rows, outside = np.flatnonzero(inside), np.flatnonzero(~inside)
    room = np.maximum(budget - load_of(cores, n), 0)
    admit(scorer, rows, member, room, market.wanted)
    admit(scorer, rows, member, room)
    if len(rows):
        improve(scorer, market, rows, member, room)
        admit(scorer, rows, member, room)

    paired = outside[cores[outside, 0] != cores[outside, 1]]
    assignment = Assignment.from_pairs(
        m,
        np.concatenate([np.nonzero(member)[0], outside, paired]),
        np.concatenate([candidates.sensors[member], cores[outside, 0], cores[paired, 1]]),
    )
    return spread(problem, assignment) if objective.fills_capacity else assignment


def _is_connected(problem: Problem) -> bool:
    reached = latest = {0}
    while latest:
        latest = {other for sensor in latest for other in problem.neighbours[sensor]} - reached
        reached = reached | latest
    return len(reached) == len(problem.models)
