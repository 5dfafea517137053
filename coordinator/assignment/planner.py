"""From a problem to a checked assignment."""

from dataclasses import replace

from agents.errors import InputError, RunError
from coordinator.assignment.decomposition import decompose
from coordinator.assignment.information import Information
from coordinator.assignment.objective import Objective
from coordinator.assignment.problem import Assignment, Problem
from coordinator.assignment.verify import check


def assign(
    problem: Problem, objective: str = Information.name, solver: str = "auto", time_limit: float = 60.0
) -> Assignment:
    """Choose the holders of every hypothesis. Only the solver `milp` looks at `time_limit`, in seconds."""
    goal = Objective.named(objective)(problem)
    assignment = decompose(goal)
    try:
        check(problem, assignment)
    except InputError as error:
        raise RunError(
            f"The solver '{solver}' made an invalid assignment, which is a bug. {error}"
        ) from error
    return replace(assignment, value=goal.total(assignment))
